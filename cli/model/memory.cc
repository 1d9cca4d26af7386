#include "cli/model/memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/check.h"

namespace heapsift::cli {

AddressMap::AddressMap(std::vector<Extent> extents)
    : extents_(std::move(extents)) {
  std::ranges::sort(extents_, {},
                    [](const Extent& extent) { return extent.range.start; });
  for (size_t i = 1; i < extents_.size(); ++i)
    HEAPSIFT_DCHECK(extents_[i - 1].range.end <= extents_[i].range.start);
}

const Extent* AddressMap::Find(uint64_t address) const {
  const auto next = std::ranges::partition_point(
      extents_, [&](const Extent& one) { return one.range.end <= address; });
  return next != extents_.end() && next->range.Holds(address) ? &*next
                                                              : nullptr;
}

Accounts& Accounts::operator+=(const Accounts& other) {
  for (size_t part = 0; part < kPartCount; ++part) {
    parts[part] += other.parts[part];
    for (const auto& [name, bytes] : other.named[part])
      named[part][name] += bytes;
  }
  in_use_variance += other.in_use_variance;
  arenas = std::max(arenas, other.arenas);
  trimmable += other.trimmable;
  in_fast_bins += other.in_fast_bins;
  written_in_files += other.written_in_files;
  allocator_tables += other.allocator_tables;
  unjoined_threads += other.unjoined_threads;
  swapped += other.swapped;
  in_huge_pages += other.in_huge_pages;
  in_hugetlb = std::max(in_hugetlb, other.in_hugetlb);
  return *this;
}

double Accounts::total() const {
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace heapsift::cli
