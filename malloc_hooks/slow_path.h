// What every allocating entry point does once its countdown has expired.

#ifndef HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_
#define HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "malloc_hooks/hooks.h"
#include "malloc_hooks/startup.h"
#include "profiler/profiler.h"

namespace heapsift {

// Allocators differ past this size: some wrap around, some leave errno alone.
inline constexpr size_t kLargestRequest = PTRDIFF_MAX;

template <typename Allocate>
[[gnu::always_inline]] inline void* AllocateAndSample(size_t size,
                                                      Allocate allocate) {
  EnsureStarted();
  const uint64_t interval = DecideSample(size);
  void* block = size <= kLargestRequest ? allocate() : nullptr;
  if (block == nullptr) return FailWith(ENOMEM);
  if (interval != 0) RecordAllocation(block, size, interval);
  return block;
}

// `resize` frees `block` unless it fails.
template <typename Resize>
[[gnu::always_inline]] inline void* ResizeAndSample(void* block, size_t size,
                                                    Resize resize) {
  return AllocateAndSample(size, [&] {
    const PendingFree old_block(block);
    void* resized = resize();
    old_block.Finish(resized != nullptr);
    return resized;
  });
}

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_
