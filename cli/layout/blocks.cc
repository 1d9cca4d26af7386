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
  const auto rest = std::is_sorted_until(entries_.begin(), entries_.end());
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
  entries_.resize(kept);
}

BlockId Blocks::Find(uint64_t address) const {
  if (address > kAddressMask) return kNoBlock;
  size_t low = 0;
  size_t high = entries_.size();
  if (const PageNumbers::Region* region = first_in_page_.RegionOf(address)) {
    constexpr size_t kMostInPage = PageNumbers::kPage;
    const size_t page = PageNumbers::IndexOf(address);
    low = (*region)[page];
    high = page + 1 < region->size() ? (*region)[page + 1]
                                     : std::min(high, low + kMostInPage);
  }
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
