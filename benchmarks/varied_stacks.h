#ifndef HEAPSIFT_BENCHMARKS_VARIED_STACKS_H_
#define HEAPSIFT_BENCHMARKS_VARIED_STACKS_H_

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "benchmarks/churn.h"

namespace heapsift {

// Leaks a block. Each of the low bits of `path` picks one of two return
// addresses, so that each path has a stack of its own.
[[gnu::noinline]] inline void* LeakAlong(size_t path, size_t size,
                                         int depth = kStackDepth) {
  if (depth == 0) {
    if (void* block = std::malloc(size)) return block;
    std::perror("malloc");
    std::exit(1);
  }
  if ((path >> (depth - 1)) % 2 == 1) {
    void* block = LeakAlong(path, size, depth - 1);
    asm volatile("nop");  // Keeps the compiler from merging the two calls.
    return block;
  }
  return LeakAlong(path, size, depth - 1);
}

inline void BuildLargeHeap(size_t bytes, bool fills = false) {
  // Large, so that few pages are touched, yet below glibc's mmap threshold.
  constexpr size_t kBlockSize = 112 << 10;
  constexpr size_t kStacks = 8192;
  for (size_t i = 0; i < bytes / kBlockSize; ++i) {
    void* block = LeakAlong(i % kStacks, kBlockSize);
    if (fills) std::memset(block, 1, kBlockSize);
  }
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_VARIED_STACKS_H_
