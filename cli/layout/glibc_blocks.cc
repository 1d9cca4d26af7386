// glibc's chunks follow each other, and each header says whether the chunk
// before is in use. One in a fast bin or a thread's cache seems so too, but
// nothing in use points to it.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cli/layout/block_finders.h"
#include "cli/layout/glibc_chunk.h"

namespace heapsift::cli {
namespace {

// A thread's cache is a block with a count for each size, and then a pointer to
// a free block of each.
struct CacheLayout {
  uint64_t size;
  uint64_t count_size;
  uint64_t first_bin;
};
// Until glibc 2.29, until 2.41, and since.
constexpr auto kCacheLayouts =
    std::to_array<CacheLayout>({{584, 1, 64}, {648, 2, 128}, {760, 2, 152}});

// Its pointers are not followed, so to take a program's block for one would
// make all behind that look lost. The counts are of blocks or of free places.
// Either way, the empty bins have one count, and the others another.
bool IsThreadCache(uint64_t start, const CacheLayout& layout,
                   const PointerMap& pointers, const Blocks& blocks,
                   BlockFinder::WordReader word_at) {
  constexpr uint64_t kSmallBins = 64;
  constexpr uint64_t kSmallestBlock = 24;
  const auto count_of = [&](uint64_t bin) {
    const uint64_t at = start + bin * layout.count_size;
    return word_at(at & -kPointerSize) >> 8 * (at % kPointerSize) &
           ((uint64_t{1} << 8 * layout.count_size) - 1);
  };
  const auto head_of = [&](uint64_t bin) {
    return pointers.At(start + layout.first_bin + bin * kPointerSize);
  };
  std::optional<uint64_t> count_of_empty;
  for (uint64_t bin = 0; bin < kSmallBins; ++bin) {
    if (head_of(bin) == 0) count_of_empty = count_of(bin);
  }
  int fitting = 0;
  for (uint64_t bin = 0; bin < kSmallBins; ++bin) {
    const bool is_empty = count_of(bin) == count_of_empty;
    if (is_empty && head_of(bin) == 0) continue;
    const BlockId free = blocks.Find(head_of(bin));
    const bool fits =
        !is_empty && free != kNoBlock &&
        blocks[free].size() == kSmallestBlock + bin * kGlibcChunkHeader;
    fitting += fits ? 1 : -1;
  }
  return fitting > 0;
}

class GlibcBlocks final : public BlockFinder {
 public:
  GlibcBlocks(std::vector<GlibcHeap> heaps, std::vector<Range> mapped)
      : heaps_(std::move(heaps)), mapped_(std::move(mapped)) {
    std::erase_if(heaps_,
                  [](const GlibcHeap& heap) { return heap.chunks.empty(); });
    std::ranges::sort(heaps_, {},
                      [](const GlibcHeap& heap) { return heap.chunks.start; });
    if (!heaps_.empty()) at_ = heaps_.front().chunks.start;
  }

  void Read(uint64_t address, std::span<const uint64_t> words,
            Blocks& blocks) override {
    const Piece piece = {Range::Of(address, words.size_bytes()), words};
    while (heap_ < heaps_.size()) {
      const uint64_t limit = heaps_[heap_].chunks.end;
      Walk(piece, limit, blocks);
      if (limit > piece.range.end) return;
      EndHeap(blocks);
    }
  }

  RangeSet Finish(const PointerMap& /*pointers*/, Blocks& blocks) override {
    while (heap_ < heaps_.size()) EndHeap(blocks);
    RangeSet covered;
    for (const GlibcHeap& heap : heaps_) {
      covered.Add(heap.chunks);
      covered.Add(heap.writable);
    }
    for (const Range chunk : mapped_) {
      blocks.Add({chunk.start + kGlibcChunkHeader, chunk.end});
      covered.Add(chunk);
    }
    return covered;
  }

  BlockId FindThreadCache(const PointerMap& pointers, const Blocks& blocks,
                          Range range, WordReader word_at) const override {
    BlockId cache = kNoBlock;
    absl::flat_hash_set<BlockId> tried;
    pointers.ForEachIn(range, [&](uint64_t, uint64_t start) {
      const BlockId block = blocks.Find(start);
      if (block == kNoBlock || blocks[block].start != start) return;
      const auto* layout = std::ranges::find(
          kCacheLayouts, blocks[block].size(), &CacheLayout::size);
      if (layout != kCacheLayouts.end() && tried.insert(block).second &&
          IsThreadCache(start, *layout, pointers, blocks, word_at))
        cache = block;
    });
    return cache;
  }

 private:
  struct Piece {
    bool HasHeader(uint64_t chunk) const {
      return range.Holds(chunk + kPointerSize);
    }
    uint64_t HeaderOf(uint64_t chunk) const {
      return words[(chunk + kPointerSize - range.start) / kPointerSize];
    }

    Range range;
    std::span<const uint64_t> words;
  };

  // A block may use the first word of the next header.
  static Range BlockOf(Range chunk) {
    return {chunk.start + kGlibcChunkHeader, chunk.end + kPointerSize};
  }

  static bool StartsChainIn(const Piece& piece, uint64_t at, uint64_t limit) {
    constexpr int kLinks = 4;
    for (int link = 0; link < kLinks && at != limit; ++link) {
      if (!piece.HasHeader(at)) return false;
      const std::optional<GlibcChunk> chunk =
          ParseGlibcChunk(piece.HeaderOf(at), at, limit);
      if (!chunk || chunk->size < 2 * kGlibcChunkHeader) return false;
      at += chunk->size;
    }
    return true;
  }

  // After a header that makes no sense, all up to the next chain of chunks
  // counts as one block, so that its pointers are still followed.
  void Walk(const Piece& piece, uint64_t limit, Blocks& blocks) {
    if (at_ < piece.range.start && at_ < limit) {
      at_ = piece.range.start;
      is_astray_ = true;
    }
    while (at_ < limit && piece.HasHeader(at_)) {
      if (is_astray_ && !StartsChainIn(piece, at_, limit)) {
        at_ += kGlibcChunkHeader;
        continue;
      }
      const uint64_t header = piece.HeaderOf(at_);
      const std::optional<GlibcChunk> chunk =
          ParseGlibcChunk(header, at_, limit);
      const bool was_in_use = (header & GlibcChunk::kPreviousInUse) != 0;
      if (previous_ != 0 && (was_in_use || is_astray_ || !chunk))
        blocks.Add(BlockOf({previous_, at_}));
      is_astray_ = !chunk || chunk->size == 0;
      previous_ = at_;
      at_ += is_astray_ ? kGlibcChunkHeader : chunk->size;
    }
  }

  // The last chunk is the top, which is free, unless the walk went astray.
  void EndHeap(Blocks& blocks) {
    const uint64_t limit = heaps_[heap_].chunks.end;
    if (previous_ != 0 && (is_astray_ || at_ < limit))
      blocks.Add({previous_ + kGlibcChunkHeader, limit});
    previous_ = 0;
    is_astray_ = false;
    if (++heap_ < heaps_.size()) at_ = heaps_[heap_].chunks.start;
  }

  std::vector<GlibcHeap> heaps_;
  std::vector<Range> mapped_;
  size_t heap_ = 0;
  uint64_t at_ = 0;        // The next header.
  uint64_t previous_ = 0;  // The chunk before it, or 0.
  bool is_astray_ = false;
};

}  // namespace

std::unique_ptr<BlockFinder> GlibcFinder(std::vector<GlibcHeap> heaps,
                                         std::vector<Range> mapped) {
  return std::make_unique<GlibcBlocks>(std::move(heaps), std::move(mapped));
}

}  // namespace heapsift::cli
