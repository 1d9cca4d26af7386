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

// The blocks that start in that page, or all of them if it has no entry.
std::pair<size_t, size_t> Blocks::Near(uint64_t address) const {
  const PageNumbers::Region* region = first_in_page_.RegionOf(address);
  if (region == nullptr) return {0, entries_.size()};
  const size_t page = PageNumbers::IndexOf(address);
  const size_t low = (*region)[page];
  if (page + 1 < region->size()) return {low, (*region)[page + 1]};
  const PageNumbers::Region* next =
      first_in_page_.RegionOf(address + PageNumbers::kPage);
  return {low, next != nullptr ? next->front() : entries_.size()};
}

uint64_t Blocks::NextStart(uint64_t address) const {
  const uint64_t* next =
      std::upper_bound(entries_.begin(), entries_.end(),
                       std::min(address, kAddressMask) << kSizeBits | kLarge);
  return next != entries_.end() ? *next >> kSizeBits : kAddressMask;
}

BlockId Blocks::Prefetch(uint64_t address) const {
  const auto [low, high] = Near(address);
  const size_t guess =
      low + (high - low) * (address % PageNumbers::kPage) / PageNumbers::kPage;
  if (guess >= entries_.size()) return kNoBlock;
  __builtin_prefetch(&entries_[guess]);
  return guess;
}

BlockId Blocks::Find(uint64_t address) const {
  if (address > kAddressMask) return kNoBlock;
  auto [low, high] = Near(address);
  // Where a page's blocks are of one size, this is the one or its neighbour.
  const size_t guess =
      low + (high - low) * (address % PageNumbers::kPage) / PageNumbers::kPage;
  if (guess < entries_.size() && (*this)[guess].Holds(address)) return guess;
  if (guess - 1 < entries_.size() && (*this)[guess - 1].Holds(address))
    return guess - 1;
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
