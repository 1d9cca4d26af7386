// The bounds of a process's blocks in use, and what finds them.

#ifndef HEAPSIFT_CLI_LAYOUT_BLOCKS_H_
#define HEAPSIFT_CLI_LAYOUT_BLOCKS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "cli/layout/pointer_map.h"
#include "cli/model/ranges.h"

namespace heapsift::cli {

// A position in Blocks.
using BlockId = uint32_t;
inline constexpr BlockId kNoBlock = UINT32_MAX;

class Blocks {
 public:
  // In any order, though that of addresses is quickest. An empty block still
  // has its one address.
  void Add(Range block);
  // Call it after the last Add, and before anything else. A block that starts
  // inside another is dropped.
  void Seal();

  size_t size() const { return entries_.size(); }
  [[gnu::always_inline]] Range operator[](BlockId id) const {
    const uint64_t start = entries_[id] >> kSizeBits;
    const uint64_t size = entries_[id] & kLarge;
    return {start, start + (size != kLarge ? size : LargeSize(start))};
  }
  // The block that holds `address`, or kNoBlock.
  BlockId Find(uint64_t address) const {
    const size_t guess = Guess(address);
    for (const size_t id : {guess, guess - 1, guess + 1}) {
      if (id < size() && (*this)[id].Holds(address)) return id;
    }
    return Bisect(address);
  }
  // Of the first block above `address`, or else past all addresses.
  uint64_t NextStart(uint64_t address) const;
  // These start to fetch what Find will read. The second reads what the first
  // fetches, and returns a block near the answer.
  void PrefetchPage(uint64_t address) const {
    if (const PageNumbers::Region* region = first_in_page_.RegionOf(address))
      __builtin_prefetch(&(*region)[PageNumbers::IndexOf(address)]);
  }
  BlockId Prefetch(uint64_t address) const {
    const size_t guess = Guess(address);
    if (guess >= size()) return kNoBlock;
    __builtin_prefetch(&entries_[guess]);
    return guess;
  }

  size_t bytes() const {
    return entries_.bytes() + first_in_page_.bytes() +
           large_sizes_.size() * 4 * sizeof(uint64_t);
  }

 private:
  static constexpr int kSizeBits = 16;
  static constexpr uint64_t kLarge = (1 << kSizeBits) - 1;

  void Sort();
  [[gnu::noinline]] uint64_t LargeSize(uint64_t start) const;
  [[gnu::noinline]] BlockId Bisect(uint64_t address) const;

  // The blocks that start in that page, or all of them if it has no entry.
  std::pair<size_t, size_t> Near(uint64_t address) const {
    const PageNumbers::Region* region = first_in_page_.RegionOf(address);
    if (region == nullptr) return {0, size()};
    const size_t page = PageNumbers::IndexOf(address);
    const size_t low = (*region)[page];
    if (page + 1 < region->size()) return {low, (*region)[page + 1]};
    const PageNumbers::Region* next =
        first_in_page_.RegionOf(address + PageNumbers::kPage);
    return {low, next != nullptr ? next->front() : size()};
  }
  // Where a page's blocks are of one size, this is the one or its neighbour.
  size_t Guess(uint64_t address) const {
    const auto [low, high] = Near(address);
    return low +
           (high - low) * (address % PageNumbers::kPage) / PageNumbers::kPage;
  }

  LargeArray<uint64_t> entries_;  // The start above the size.
  absl::flat_hash_map<uint64_t, uint64_t> large_sizes_;
  // How many blocks start below each page.
  PageNumbers first_in_page_;
};

// Learns one allocator's blocks from a single pass over a process's memory.
// That is untrusted, and changes while it is read.
class BlockFinder {
 public:
  virtual ~BlockFinder() = default;

  // Is given the anonymous pages that are present, in the order of addresses.
  virtual void Read(uint64_t address, std::span<const uint64_t> words,
                    Blocks& blocks) = 0;
  // Adds the remaining blocks, and returns the memory that they were cut from.
  // None of that is a root.
  virtual RangeSet Finish(const PointerMap& pointers, Blocks& blocks) = 0;

  // The rest look at the sealed blocks. This marks those that are probably free
  // after all.
  virtual void MarkFree(const PointerMap& /*pointers*/,
                        const Blocks& /*blocks*/,
                        std::vector<bool>& /*looks_free*/) const {}
  // Gives the process's present word at an address, or 0.
  using WordReader = absl::FunctionRef<uint64_t(uint64_t)>;
  // The allocator's own block that the thread-locals in `range` lead to, or
  // kNoBlock.
  virtual BlockId FindThreadCache(const PointerMap& /*pointers*/,
                                  const Blocks& /*blocks*/, Range /*range*/,
                                  WordReader /*word_at*/) const {
    return kNoBlock;
  }
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_BLOCKS_H_
