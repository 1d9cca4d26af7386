// Walks the chunks of glibc's heaps, to find what is free and what keeps that
// resident.

#ifndef HEAPSIFT_CLI_LAYOUT_GLIBC_WALK_H_
#define HEAPSIFT_CLI_LAYOUT_GLIBC_WALK_H_

#include <cstdint>
#include <vector>

#include "cli/layout/glibc_heap.h"
#include "cli/layout/pages.h"
#include "cli/model/memory.h"

namespace heapsift::cli {

// In resident bytes.
struct HeapWalk {
  double total = 0;
  double walked = 0;
  double free = 0;    // Of those walked.
  FreeMemory causes;  // Estimated for the part that was not walked.
};

// `blocks` are the sorted addresses of some that are in use. A walk can start
// at each, so a chunk that changes under it spoils only one stretch, and a
// large heap can be judged by some of its stretches.
HeapWalk WalkGlibcHeaps(const std::vector<GlibcHeap>& heaps,
                        const std::vector<uint64_t>& blocks,
                        const ResidentPages& pages, uint64_t page_size,
                        HostWords& words);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_GLIBC_WALK_H_
