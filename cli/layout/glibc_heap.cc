#include "cli/layout/glibc_heap.h"

#include "cli/layout/glibc_chunk.h"

namespace heapsift::cli {
namespace {

bool StartsChain(HostWords& words, uint64_t address, uint64_t limit) {
  constexpr int kLinks = 4;
  for (int link = 0; link < kLinks && address != limit; ++link) {
    const std::optional<GlibcChunk> chunk = GlibcChunkAt(words, address, limit);
    if (!chunk || chunk->size < 2 * kGlibcChunkHeader ||
        (link == 0 && !chunk->previous_in_use)) {
      return false;
    }
    address += chunk->size;
  }
  return true;
}

bool MayStartPiece(HostWords& words, uint64_t address) {
  constexpr uint64_t kFlagsOfFirst = GlibcChunk::kPreviousInUse;
  return words.At(address) == 0 && (words.At(address + 8).value_or(0) &
                                    GlibcChunk::kFlags) == kFlagsOfFirst;
}

// The headers before it differ in size between versions.
Range FindChunks(HostWords& words, Range candidates, uint64_t limit) {
  for (uint64_t at = candidates.start; at < candidates.end;
       at += kGlibcChunkHeader) {
    if (StartsChain(words, at, limit)) return {at, limit};
  }
  return {};
}

}  // namespace

std::optional<GlibcHeap> GlibcHeapAt(HostWords& words, uint64_t start) {
  const uint64_t arena = words.At(start).value_or(0);
  const uint64_t previous = words.At(start + 8).value_or(1);
  const uint64_t size = words.At(start + 16).value_or(0);
  const uint64_t writable = words.At(start + 24).value_or(0);
  // An arena follows the header of its first heap.
  const uint64_t header = arena % kSmallGlibcHeapSize;
  const bool is_first = arena - header == start;
  if ((header != 32 && header != 48) || previous % kSmallGlibcHeapSize != 0 ||
      is_first != (previous == 0) || size == 0 || size > writable ||
      writable > kGlibcHeapSize ||
      (size | writable) % HostWords::kBlockSize != 0) {
    return std::nullopt;
  }
  // An arena's size depends on the version: 2.43 has no fast bins.
  constexpr uint64_t kSmallestArena = 2080;
  constexpr uint64_t kMostExtraInArena = 256;
  const Range candidates =
      is_first ? Range::Of(arena + kSmallestArena, kMostExtraInArena)
               : Range::Of(start + header, kGlibcChunkHeader);
  return GlibcHeap{FindChunks(words, candidates, start + size), arena,
                   Range::Of(start, writable)};
}

std::optional<GlibcHeap> MainArenaPieceAt(HostWords& words, Range room) {
  if (!MayStartPiece(words, room.start)) return std::nullopt;
  // It ends in a fence, which is two chunks that are only headers, or in the
  // top. The top ends where the room does, or where another piece starts.
  constexpr uint64_t kSmallestPiece = 1 << 20;
  for (uint64_t at = room.start;;) {
    const std::optional<GlibcChunk> chunk = GlibcChunkAt(words, at, room.end);
    if (!chunk || chunk->size == 0) return std::nullopt;
    at += chunk->size;
    if (at % HostWords::kBlockSize != 0) continue;
    const uint64_t size = at - room.start;
    const bool is_top =
        size >= kSmallestPiece &&
        (at == room.end || !GlibcChunkAt(words, at, room.end) ||
         (size % kSmallestPiece == 0 && MayStartPiece(words, at)));
    if (is_top || chunk->size == kGlibcChunkHeader)
      return GlibcHeap{{room.start, at}};
  }
}

Range MappedChunkAt(HostWords& words, uint64_t start, uint64_t page_size) {
  const uint64_t word = words.At(start + 8).value_or(0);
  if (word % page_size == GlibcChunk::kMapped && words.At(start) == 0)
    return Range::Of(start, word - GlibcChunk::kMapped);
  // From 2.43 on, the size leaves out a header, and the word before it says
  // whether the pages are huge.
  constexpr uint64_t kInHugePages = 1;
  if ((word + kGlibcChunkHeader) % page_size == GlibcChunk::kMapped &&
      words.At(start).value_or(UINT64_MAX) <= kInHugePages)
    return Range::Of(start, word + kGlibcChunkHeader - GlibcChunk::kMapped);
  return {};
}

}  // namespace heapsift::cli
