#include "malloc_hooks/hooks.h"

#include <cerrno>
#include <cstdlib>

#include "base/arch.h"
#include "malloc_hooks/backend.h"
#include "malloc_hooks/slow_path.h"
#include "malloc_hooks/started.h"
#include "profiler/recorder/creeping_block.h"

namespace heapsift {
namespace {

Request AlignedRequest(size_t alignment, size_t size) {
  return {.size = size,
          .alignment = alignment,
          .may_be_invalid = !IsOrdinaryAlignment(alignment)};
}

template <typename Allocate>
[[gnu::always_inline]] inline void* Serve(const Allocator& allocator,
                                          Request request, Allocate allocate) {
  EnsureStarted();
  if (allocator.is_inner) [[unlikely]] {
    // Passing over the picks in these bytes leaves the others as they were.
    PlanAllocation(request.size);
    return allocate();
  }
  // Nothing can tell the size of a block that came by the __libc_* names.
  if (&allocator == &next_allocator && AllocatorKnowsBlockSizes())
    request.owner = &allocator;
  return AllocateAndSample(request, allocate);
}

template <typename Reallocate>
[[gnu::always_inline]] inline void* Resize(void* block, size_t size,
                                           const Allocator& allocator,
                                           Reallocate reallocate) {
  if (CreepingBlock creeping; !allocator.is_inner && size <= kLargestRequest &&
                              creeping.Begin(block, size)) {
    void* resized = reallocate();
    if (resized != nullptr) [[likely]] {
      creeping.Finish(resized, size);
    } else {
      ReportFailedRequest(size, Failure::kAllocator);
    }
    return resized;
  }
  EnsureStarted();
  // Most allocators free the block. Some give an empty one in its place, which
  // has no bytes to count.
  if (block != nullptr && size == 0) {
    RecordFree(block);
    return reallocate();
  }
  return Serve(allocator, {size, 0, block}, reallocate);
}

}  // namespace

void FreeSlow(void* block, const Allocator& allocator) {
  RecordFree(block);
  allocator.free(block);
}

void* MallocSlow(size_t size, const Allocator& allocator) {
  return Serve(allocator, {size}, [&] { return allocator.malloc(size); });
}

void* CallocSlow(size_t count, size_t size, const Allocator& allocator) {
  void* block = Serve(allocator, {ArraySize(count, size)},
                      [&] { return allocator.calloc(count, size); });
  // tcmalloc leaves errno alone on an overflow, which always comes this way.
  if (block == nullptr && ReplacesAllocator()) errno = ENOMEM;
  return block;
}

void* ReallocSlow(void* block, size_t size, const Allocator& allocator) {
  return Resize(block, size, allocator,
                [&] { return allocator.realloc(block, size); });
}

void* MemalignSlow(size_t alignment, size_t size, const Allocator& allocator,
                   AlignedFunction function) {
  return Serve(allocator, AlignedRequest(alignment, size),
               [&] { return (allocator.*function)(alignment, size); });
}

int PosixMemalignSlow(void** out, size_t alignment, size_t size,
                      const Allocator& allocator) {
  int error = ENOMEM;  // For a failure that is injected.
  void* block = Serve(allocator, AlignedRequest(alignment, size), [&] {
    error = allocator.posix_memalign(out, alignment, size);
    return error == 0 ? *out : nullptr;
  });
  if (block == nullptr) return error;
  *out = block;
  return 0;
}

void* Valloc(const Allocator& allocator, size_t size) {
  const auto allocate = [&] { return allocator.valloc(size); };
  if (!CountdownExpires(size)) return allocate();
  return Serve(allocator, {size, RealPageSize()}, allocate);
}

void* Pvalloc(const Allocator& allocator, size_t size) {
  const auto allocate = [&] { return allocator.pvalloc(size); };
  if (!CountdownExpires(WholePages(size))) return allocate();
  return Serve(allocator, {WholePages(size), RealPageSize()}, allocate);
}

void* MallocSkippingNewHandler(size_t size) {
  const auto allocate = [&] {
    return next_allocator.malloc_skip_new_handler(size);
  };
  if (!CountdownExpires(size)) return allocate();
  return AllocateAndSample({size}, allocate);
}

void* Reallocarray(void* block, size_t count, size_t size) {
  EnsureStarted();
  const auto own = next_allocator.reallocarray;
  // As in glibc, all but an overflow goes to the program's realloc.
  if (size_t product = 0;
      own == nullptr && !__builtin_mul_overflow(count, size, &product)) {
    return realloc(block, product);
  }
  const size_t total = ArraySize(count, size);
  const auto reallocate = [&]() -> void* {
    if (own != nullptr) return own(block, count, size);
    errno = ENOMEM;
    return nullptr;
  };
  if (!CountdownExpires(total) && !MayBeSampled(block)) return reallocate();
  return Resize(block, total, next_allocator, reallocate);
}

}  // namespace heapsift
