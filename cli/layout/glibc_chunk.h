// Reads the header of one of glibc's chunks. That has the size of the chunk
// before, if that is free, and then its own size, whose low bits are flags.

#ifndef HEAPSIFT_CLI_LAYOUT_GLIBC_CHUNK_H_
#define HEAPSIFT_CLI_LAYOUT_GLIBC_CHUNK_H_

#include <cstdint>
#include <optional>

#include "cli/layout/pages.h"

namespace heapsift::cli {

inline constexpr uint64_t kGlibcChunkHeader = 16;

struct GlibcChunk {
  static constexpr uint64_t kPreviousInUse = 1;
  static constexpr uint64_t kMapped = 2;
  static constexpr uint64_t kFlags = 7;

  uint64_t size;
  bool previous_in_use;
};

// From the second word of the header at `address`. Empty unless it could be a
// chunk of a heap that ends at `limit`.
inline std::optional<GlibcChunk> ParseGlibcChunk(uint64_t word,
                                                 uint64_t address,
                                                 uint64_t limit) {
  const uint64_t size = word & ~GlibcChunk::kFlags;
  if ((word & GlibcChunk::kMapped) != 0 || address > limit ||
      size % kGlibcChunkHeader != 0 || size > limit - address)
    return std::nullopt;
  return GlibcChunk{size, (word & GlibcChunk::kPreviousInUse) != 0};
}

inline std::optional<GlibcChunk> GlibcChunkAt(HostWords& words,
                                              uint64_t address,
                                              uint64_t limit) {
  const std::optional<uint64_t> word = words.At(address + 8);
  return word ? ParseGlibcChunk(*word, address, limit) : std::nullopt;
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_GLIBC_CHUNK_H_
