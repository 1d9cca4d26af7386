#include "cli/layout/blocks.h"

#include <algorithm>

namespace heapsift::cli {

void Blocks::Add(Range block) {
  if (block.start == 0 || block.start > kAddressMask) return;
  const uint64_t size =
      std::clamp<uint64_t>(block.size(), 1, kAddressMask + 1 - block.start);
  if (size >= kLarge) large_sizes_[block.start] = size;
  entries_.push_back(block.start << kSizeBits | std::min(size, kLarge));
}

// Each finder adds in order, so there are mostly one or two sorted runs.
void Blocks::Sort() {
  uint64_t* const rest = std::is_sorted_until(entries_.begin(), entries_.end());
  if (!std::is_sorted(rest, entries_.end())) std::sort(rest, entries_.end());
  std::inplace_merge(entries_.begin(), rest, entries_.end());
}

void Blocks::Seal() {
  Sort();
  BlockId kept = 0;
  uint64_t end = 0;
  PageNumbers::Region* region = nullptr;
  uint64_t region_end = 0;
  size_t page = 0;
  const auto count_up_to = [&](size_t last_page) {
    for (; region != nullptr && page < last_page; ++page)
      (*region)[page] = kept;
  };
  for (BlockId id = 0; id < entries_.size(); ++id) {
    const Range block = (*this)[id];
    if (block.start < end) continue;
    end = block.end;
    if (block.start >= region_end) {
      count_up_to(std::tuple_size_v<PageNumbers::Region>);
      region = &first_in_page_.MakeRegion(block.start);
      region_end = (block.start | (PageNumbers::kRegion - 1)) + 1;
      page = 0;
    }
    count_up_to(PageNumbers::IndexOf(block.start) + 1);
    entries_[kept++] = entries_[id];
  }
  count_up_to(std::tuple_size_v<PageNumbers::Region>);
  entries_.Truncate(kept);
}

uint64_t Blocks::LargeSize(uint64_t start) const {
  return large_sizes_.at(start);
}

uint64_t Blocks::NextStart(uint64_t address) const {
  const uint64_t* next =
      std::upper_bound(entries_.begin(), entries_.end(),
                       std::min(address, kAddressMask) << kSizeBits | kLarge);
  return next != entries_.end() ? *next >> kSizeBits : kAddressMask;
}

BlockId Blocks::Bisect(uint64_t address) const {
  if (address > kAddressMask) return kNoBlock;
  auto [low, high] = Near(address);
  const uint64_t key = address << kSizeBits | kLarge;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (entries_[middle] <= key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low != 0 && (*this)[low - 1].Holds(address) ? low - 1 : kNoBlock;
}

}  // namespace heapsift::cli
