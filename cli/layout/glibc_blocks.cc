// glibc's chunks follow each other, and each header says whether the chunk
// before is in use. One in a fast bin or a thread's cache seems so too, but
// nothing in use points to it.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "cli/layout/block_finders.h"
#include "cli/layout/glibc_chunk.h"

namespace heapsift::cli {
namespace {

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

  // A thread's cache is a block with some counts, and then a pointer to a free
  // block of each size.
  BlockId FindThreadCache(const PointerMap& pointers, const Blocks& blocks,
                          Range range) const override {
    struct Layout {
      uint64_t size;
      uint64_t first_bin;
    };
    // Until glibc 2.29, until 2.41, and since.
    constexpr auto kLayouts =
        std::to_array<Layout>({{584, 64}, {648, 128}, {760, 152}});
    constexpr uint64_t kSmallBins = 64;
    constexpr uint64_t kSmallestBlock = 24;
    BlockId cache = kNoBlock;
    pointers.ForEachIn(range, [&](uint64_t, uint64_t start) {
      const BlockId block = blocks.Find(start);
      if (block == kNoBlock || blocks[block].start != start) return;
      const auto* layout =
          std::ranges::find(kLayouts, blocks[block].size(), &Layout::size);
      if (layout == kLayouts.end()) return;
      int fitting = 0;
      pointers.ForEachIn(
          Range::Of(start + layout->first_bin, kSmallBins * kPointerSize),
          [&](uint64_t bin, uint64_t head) {
            const BlockId free = blocks.Find(head);
            const uint64_t size =
                kSmallestBlock + 2 * (bin - start - layout->first_bin);
            fitting += free != kNoBlock && blocks[free].size() == size ? 1 : -1;
          });
      if (fitting > 0) cache = block;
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
