#include "cli/layout/glibc_bins.h"

#include <cstddef>
#include <utility>

#include "cli/layout/glibc_chunk.h"

namespace heapsift::cli {
namespace {

// The most that M_MXFAST allows.
constexpr uint64_t kLargestFastChunk = 160;
constexpr int kLinkProtectionShift = 12;
constexpr uint64_t kMostReadsOfTargets = 16 << 10;

}  // namespace

GlibcBins::GlibcBins(RangeSet heaps, std::span<const uint64_t> blocks,
                     HostWords& words)
    : heaps_(std::move(heaps)),
      words_(words),
      targets_(words),
      last_read_(words.reads() + kMostReadsOfTargets) {
  is_reliable_ = !MistakesBlocksInUse(blocks);
}

// A block keeps its old link if the program does not write to its first word.
bool GlibcBins::MistakesBlocksInUse(std::span<const uint64_t> blocks) {
  constexpr size_t kMostTried = 1024;
  // A few will really have been freed since the ledger was read.
  constexpr size_t kFewMistakes = 2;
  constexpr size_t kTriesForEachMistake = 16;
  size_t tried = 0;
  size_t mistakes = 0;
  for (size_t i = 0; i < blocks.size(); i += 1 + blocks.size() / kMostTried) {
    if (heaps_.Around(blocks[i]).empty()) continue;
    const uint64_t start = blocks[i] - kGlibcChunkHeader;
    const uint64_t size =
        words_.At(start + 8).value_or(0) & ~GlibcChunk::kFlags;
    ++tried;
    mistakes += BinOf(Range::Of(start, size)) != GlibcBin::kNone ? 1 : 0;
  }
  return mistakes > kFewMistakes + tried / kTriesForEachMistake;
}

bool GlibcBins::MayBeLink(uint64_t address) const {
  return address % kGlibcChunkHeader == 0 && !heaps_.Around(address).empty();
}

std::optional<uint64_t> GlibcBins::WordAfter(uint64_t target) {
  if (targets_.reads() >= last_read_) return std::nullopt;
  return targets_.At(target + 8).value_or(0);
}

// A fast bin links to a chunk's header, and a thread's cache to its block. So
// the word after the target is a size in the one, and the key in the other.
GlibcBin GlibcBins::ByProtectedLink(Range chunk, uint64_t next) {
  const uint64_t key =
      words_.At(chunk.start + kGlibcChunkHeader + 8).value_or(0);
  if (key == cache_key_) return GlibcBin::kThreadCache;
  const bool may_be_fast = chunk.size() <= kLargestFastChunk;
  const std::optional<uint64_t> word =
      next != 0 ? WordAfter(next) : std::nullopt;
  if (!word) return may_be_fast ? GlibcBin::kFast : GlibcBin::kNone;
  if (may_be_fast && (*word & ~GlibcChunk::kFlags) == chunk.size()) {
    protects_links_ = true;
    return GlibcBin::kFast;
  }
  if (key == 0 || *word != key) return GlibcBin::kNone;
  protects_links_ = true;
  cache_key_ = key;
  return GlibcBin::kThreadCache;
}

GlibcBin GlibcBins::BinOf(Range chunk) {
  if (!is_reliable_ || chunk.size() < 2 * kGlibcChunkHeader)
    return GlibcBin::kNone;
  const uint64_t block = chunk.start + kGlibcChunkHeader;
  const std::optional<uint64_t> link = words_.At(block);
  if (!link) return GlibcBin::kNone;
  if (const uint64_t next = *link ^ (block >> kLinkProtectionShift);
      next == 0 || MayBeLink(next))
    return ByProtectedLink(chunk, next);
  // An older glibc's link is a plain pointer, as the program's own are. But
  // those do not point at a header.
  const bool is_fast =
      !protects_links_ && chunk.size() <= kLargestFastChunk &&
      MayBeLink(*link) &&
      (WordAfter(*link).value_or(0) & ~GlibcChunk::kFlags) == chunk.size();
  return is_fast ? GlibcBin::kFast : GlibcBin::kNone;
}

}  // namespace heapsift::cli
