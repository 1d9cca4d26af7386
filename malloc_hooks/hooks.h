// What every exported entry point is made of. A fast path is a countdown or a
// filter test, then a tail call; all else is out of line.

#ifndef HEAPSIFT_MALLOC_HOOKS_HOOKS_H_
#define HEAPSIFT_MALLOC_HOOKS_HOOKS_H_

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "malloc_hooks/allocator.h"
#include "profiler/recorder/recorder.h"

// Each in its own cache line, so that a fast path is one instruction fetch.
#define HEAPSIFT_EXPORT __attribute__((visibility("default"), aligned(64)))

namespace heapsift {

// All follow CountdownExpires, except the first.
void FreeSlow(void* block, const Allocator& allocator);
void* MallocSlow(size_t size, const Allocator& allocator);
void* CallocSlow(size_t size, const Allocator& allocator);
void* ReallocSlow(void* block, size_t size, const Allocator& allocator);
void* MemalignSlow(size_t alignment, size_t size, const Allocator& allocator);

[[gnu::always_inline]] inline void* Malloc(const Allocator& allocator,
                                           size_t size) {
  if (CountdownExpires(size)) [[unlikely]] {
    return MallocSlow(size, allocator);
  }
  return allocator.malloc(size);
}

[[gnu::always_inline]] inline void Free(const Allocator& allocator,
                                        void* block) {
  if (MayBeSampled(block)) [[unlikely]] {
    return FreeSlow(block, allocator);
  }
  allocator.free(block);
}

[[gnu::always_inline]] inline void* Calloc(const Allocator& allocator,
                                           size_t count, size_t size) {
  size_t total = 0;
  // A size that no allocator can serve, so that it fails like any other.
  if (__builtin_mul_overflow(count, size, &total)) [[unlikely]] {
    total = SIZE_MAX;
  }
  if (CountdownExpires(total)) [[unlikely]] {
    return CallocSlow(total, allocator);
  }
  return allocator.calloc(count, size);
}

[[gnu::always_inline]] inline void* Realloc(const Allocator& allocator,
                                            void* block, size_t size) {
  if (CountdownExpires(size) || MayBeSampled(block) || size == 0) [[unlikely]] {
    return ReallocSlow(block, size, allocator);
  }
  return allocator.realloc(block, size);
}

// `alignment` is as Allocator::memalign wants it.
[[gnu::always_inline]] inline void* AllocateAligned(const Allocator& allocator,
                                                    size_t alignment,
                                                    size_t size) {
  if (CountdownExpires(size)) [[unlikely]] {
    return MemalignSlow(alignment, size, allocator);
  }
  return allocator.memalign(alignment, size);
}

// These have glibc's edge behaviour, whichever allocator is behind them.
void* Memalign(const Allocator& allocator, size_t alignment, size_t size);
int PosixMemalign(const Allocator& allocator, void** out, size_t alignment,
                  size_t size);
void* Valloc(const Allocator& allocator, size_t size);
void* Pvalloc(const Allocator& allocator, size_t size);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_HOOKS_H_
