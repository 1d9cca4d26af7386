// The bounds of a process's blocks in use, and what finds them.

#ifndef HEAPSIFT_CLI_LAYOUT_BLOCKS_H_
#define HEAPSIFT_CLI_LAYOUT_BLOCKS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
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
  Range operator[](BlockId id) const {
    const uint64_t start = entries_[id] >> kSizeBits;
    const uint64_t size = entries_[id] & kLarge;
    return {start, start + (size != kLarge ? size : large_sizes_.at(start))};
  }
  // The block that holds `address`, or kNoBlock.
  BlockId Find(uint64_t address) const;
  // Of the first block above `address`, or else past all addresses.
  uint64_t NextStart(uint64_t address) const;
  // Starts to fetch what that will read. Returns a block near the answer.
  BlockId Prefetch(uint64_t address) const;

  size_t bytes() const {
    return entries_.bytes() + first_in_page_.bytes() +
           large_sizes_.size() * 4 * sizeof(uint64_t);
  }

 private:
  static constexpr int kSizeBits = 16;
  static constexpr uint64_t kLarge = (1 << kSizeBits) - 1;

  void Sort();
  std::pair<size_t, size_t> Near(uint64_t address) const;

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
  // The allocator's own block that the thread-locals in `range` lead to, or
  // kNoBlock.
  virtual BlockId FindThreadCache(const PointerMap& /*pointers*/,
                                  const Blocks& /*blocks*/,
                                  Range /*range*/) const {
    return kNoBlock;
  }
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_BLOCKS_H_
