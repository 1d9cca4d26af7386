// Finds samples that were freed past our hooks. An attached program may have
// kept the address of free where we cannot edit it, such as in its heap.
//
// If the allocator hands out the address of a sample, that sample has been
// freed. The test costs malloc its tail call. So until it has found such a
// sample, it runs only during the first few gaps between samples, and then
// during one in sixteen.

#ifndef HEAPSIFT_MALLOC_HOOKS_REUSE_CHECK_H_
#define HEAPSIFT_MALLOC_HOOKS_REUSE_CHECK_H_

namespace heapsift {

// Call after RouteOperators, and before any block is sampled.
void StartReuseCheck();

// For a block that is about to become a sample, in an attached process.
void CheckReuseBySample(const void* block);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_REUSE_CHECK_H_
