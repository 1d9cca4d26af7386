// What every exported entry point is made of. A fast path is a countdown or a
// filter test, then a tail call; all else is out of line.

#ifndef HEAPSIFT_MALLOC_HOOKS_HOOKS_H_
#define HEAPSIFT_MALLOC_HOOKS_HOOKS_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "malloc_hooks/allocator.h"
#include "profiler/recorder/recorder.h"

// Each in its own cache line, so that a fast path is one instruction fetch.
#define HEAPSIFT_EXPORT __attribute__((visibility("default"), aligned(64)))

namespace heapsift {

// Which of the allocator's functions an entry point leads to.
using AlignedFunction = decltype(&Allocator::memalign);

// All follow CountdownExpires, except the first.
void FreeSlow(void* block, const Allocator& allocator);
void* MallocSlow(size_t size, const Allocator& allocator);
void* CallocSlow(size_t count, size_t size, const Allocator& allocator);
void* ReallocSlow(void* block, size_t size, const Allocator& allocator);
void* MemalignSlow(size_t alignment, size_t size, const Allocator& allocator,
                   AlignedFunction function = &Allocator::memalign);
int PosixMemalignSlow(void** out, size_t alignment, size_t size,
                      const Allocator& allocator);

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
  if (CountdownExpires(ArraySize(count, size))) [[unlikely]] {
    return CallocSlow(count, size, allocator);
  }
  return allocator.calloc(count, size);
}

[[gnu::always_inline]] inline void* Realloc(const Allocator& allocator,
                                            void* block, size_t size) {
  if (CountdownExpires(size) || MayBeSampled(block)) [[unlikely]] {
    return ReallocSlow(block, size, allocator);
  }
  return allocator.realloc(block, size);
}

[[gnu::always_inline]] inline void* Memalign(
    const Allocator& allocator, size_t alignment, size_t size,
    AlignedFunction function = &Allocator::memalign) {
  if (CountdownExpires(size)) [[unlikely]] {
    return MemalignSlow(alignment, size, allocator, function);
  }
  return (allocator.*function)(alignment, size);
}

[[gnu::always_inline]] inline int PosixMemalign(const Allocator& allocator,
                                                void** out, size_t alignment,
                                                size_t size) {
  if (CountdownExpires(size)) [[unlikely]] {
    return PosixMemalignSlow(out, alignment, size, allocator);
  }
  return allocator.posix_memalign(out, alignment, size);
}

// Goes to `wrapper`, or if that is null to whichever free the program uses.
[[gnu::always_inline]] inline void FreeWithSize(
    decltype(Allocator::free_sized) wrapper, void* block, size_t second,
    size_t third) {
  if (wrapper == nullptr) [[likely]] {
    return free(block);
  }
  if (MayBeSampled(block)) RecordFree(block);
  wrapper(block, second, third);
}

// The rarer entry points.
void* Valloc(const Allocator& allocator, size_t size);
void* Pvalloc(const Allocator& allocator, size_t size);
void* MallocSkippingNewHandler(size_t size);
void* Reallocarray(void* block, size_t count, size_t size);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_HOOKS_H_
