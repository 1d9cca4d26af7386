// Finds glibc's heaps in another process.
//
// The main arena lies in [heap]. Other arenas have heaps of 64 MiB, aligned to
// that. A large block has a mapping to itself.

#ifndef HEAPSIFT_CLI_LAYOUT_GLIBC_HEAP_H_
#define HEAPSIFT_CLI_LAYOUT_GLIBC_HEAP_H_

#include <cstdint>
#include <optional>

#include "cli/layout/pages.h"
#include "cli/model/ranges.h"

namespace heapsift::cli {

inline constexpr uint64_t kGlibcHeapSize = 64 << 20;
// Four huge pages, with glibc.malloc.hugetlb=2.
inline constexpr uint64_t kSmallGlibcHeapSize = 8 << 20;

struct GlibcHeap {
  Range chunks;         // Empty if the first could not be found.
  uint64_t arena = 0;   // Its address; 0 for the main one.
  Range writable = {};  // Of a secondary arena's heap, with its header.
};

// The heap of a secondary arena that starts at `start`, if there is one.
std::optional<GlibcHeap> GlibcHeapAt(HostWords& words, uint64_t start);

// Where the main arena cannot use the break, it maps pieces. This is the one
// that starts `room`, if there is one.
std::optional<GlibcHeap> MainArenaPieceAt(HostWords& words, Range room);

// The mapping of a large block that starts at `start`, or an empty range.
Range MappedChunkAt(HostWords& words, uint64_t start, uint64_t page_size);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_GLIBC_HEAP_H_
