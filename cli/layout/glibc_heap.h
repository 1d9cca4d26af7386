// Finds glibc's heaps in another process, and walks their chunks.
//
// A chunk starts with the size of its predecessor, if that is free, and then
// its own size, whose low bits are flags. The main arena lies in [heap]. Other
// arenas have heaps of 64 MiB, aligned to that. A large block has a mapping to
// itself. A chunk in a fast bin or a thread's cache looks as if it were in use.

#ifndef HEAPSIFT_CLI_LAYOUT_GLIBC_HEAP_H_
#define HEAPSIFT_CLI_LAYOUT_GLIBC_HEAP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cli/layout/pages.h"
#include "cli/model/ranges.h"

namespace heapsift::cli {

inline constexpr uint64_t kGlibcHeapSize = 64 << 20;
inline constexpr uint64_t kGlibcChunkHeader = 16;

struct GlibcHeap {
  Range chunks;        // Empty if the first could not be found.
  uint64_t arena = 0;  // Its address; 0 for the main one.
};

// The heap of a secondary arena that starts at `start`, if there is one.
std::optional<GlibcHeap> GlibcHeapAt(HostWords& words, uint64_t start);

// The mapping of a large block that starts at `start`, or an empty range.
Range MappedChunkAt(HostWords& words, uint64_t start, uint64_t page_size);

// In resident bytes.
struct HeapWalk {
  double total = 0;
  double walked = 0;
  double free = 0;  // Of those walked.
  // What malloc_trim would return, estimated for the part that was not walked.
  double trimmable = 0;
};

// `blocks` are the sorted addresses of some that are in use. A walk can start
// at each, so a chunk that changes under it spoils only one stretch, and a
// large heap can be judged by some of its stretches.
HeapWalk WalkGlibcHeaps(const std::vector<GlibcHeap>& heaps,
                        const std::vector<uint64_t>& blocks,
                        const ResidentPages& pages, uint64_t page_size,
                        HostWords& words);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_GLIBC_HEAP_H_
