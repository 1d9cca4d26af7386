#include "cli/model/memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/check.h"

namespace heapsift::cli {
namespace {

constexpr std::array kCausesOfFreeMemory = {&FreeMemory::trimmable,
                                            &FreeMemory::in_arena_tops,
                                            &FreeMemory::behind_fast_bins,
                                            &FreeMemory::behind_thread_caches,
                                            &FreeMemory::in_empty_pages,
                                            &FreeMemory::perhaps_in_empty_pages,
                                            &FreeMemory::unused_in_huge_pages,
                                            &FreeMemory::in_python_arenas,
                                            &FreeMemory::unexamined};
static_assert(sizeof(FreeMemory) ==
              kCausesOfFreeMemory.size() * sizeof(double));

}  // namespace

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

void FreeMemory::Add(const FreeMemory& other, double factor) {
  for (const auto cause : kCausesOfFreeMemory)
    this->*cause += factor * other.*cause;
}

double FreeMemory::total() const {
  double bytes = 0;
  for (const auto cause : kCausesOfFreeMemory) bytes += this->*cause;
  return bytes;
}

Accounts& Accounts::operator+=(const Accounts& other) {
  for (size_t part = 0; part < kPartCount; ++part) {
    parts[part] += other.parts[part];
    for (const auto& [name, bytes] : other.named[part])
      named[part][name] += bytes;
  }
  in_use_variance += other.in_use_variance;
  undivided += other.undivided;
  before_attach += other.before_attach;
  arenas = std::max(arenas, other.arenas);
  in_arenas += other.in_arenas;
  free.Add(other.free);
  written_in_files += other.written_in_files;
  allocator_tables += other.allocator_tables;
  tmpfs_in_files += other.tmpfs_in_files;
  locked_in_files += other.locked_in_files;
  perhaps_locked_in_files += other.perhaps_locked_in_files;
  unjoined_threads += other.unjoined_threads;
  shared_since_fork += other.shared_since_fork;
  swapped += other.swapped;
  in_huge_pages += other.in_huge_pages;
  in_hugetlb = std::max(in_hugetlb, other.in_hugetlb);
  return *this;
}

double Accounts::total() const {
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace heapsift::cli
