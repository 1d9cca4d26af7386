// The allocator behind the hooks.

#ifndef HEAPSIFT_MALLOC_HOOKS_ALLOCATOR_H_
#define HEAPSIFT_MALLOC_HOOKS_ALLOCATOR_H_

#include <link.h>

#include <cstddef>
#include <cstdint>

#include "base/align.h"
#include "base/arch.h"
#include "profiler/format/header.h"

namespace heapsift {

// No block is larger. An allocator that grants more has wrapped around.
inline constexpr size_t kLargestRequest = PTRDIFF_MAX;

// Whether every aligned function of every allocator accepts it.
constexpr bool IsOrdinaryAlignment(size_t alignment) {
  return alignment >= sizeof(void*) && (alignment & (alignment - 1)) == 0;
}

// What calloc asks for. An overflow gives a size that no allocator can serve.
[[gnu::always_inline]] inline size_t ArraySize(size_t count, size_t size) {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total)) [[unlikely]] {
    return SIZE_MAX;
  }
  return total;
}

// What pvalloc asks for.
inline size_t WholePages(size_t size) {
  return size <= kLargestRequest ? RoundUp(size, RealPageSize()) : size;
}

// Allocators differ at the edges, so each entry point leads to the allocator's
// function of the same name, with the caller's arguments. Written at start-up,
// before another thread can reach it. Only reuse_check.h changes it later.
struct Allocator {
  void (*free)(void* block);
  size_t (*usable_size)(void* block);
  // A thread's first allocation takes the slow path, which sets these.
  void* (*malloc)(size_t size) = nullptr;
  void* (*calloc)(size_t count, size_t size) = nullptr;
  void* (*realloc)(void* block, size_t size) = nullptr;
  void* (*memalign)(size_t alignment, size_t size) = nullptr;
  void* (*aligned_alloc)(size_t alignment, size_t size) = nullptr;
  int (*posix_memalign)(void** out, size_t alignment, size_t size) = nullptr;
  void* (*valloc)(size_t size) = nullptr;
  void* (*pvalloc)(size_t size) = nullptr;
  // Just malloc, except in tcmalloc.
  void* (*malloc_skip_new_handler)(size_t size) = nullptr;
  // Null if it would be glibc's, which calls the program's realloc.
  void* (*reallocarray)(void* block, size_t count, size_t size) = nullptr;
  // Null unless a later preload wraps them. The second and third arguments are
  // passed on as they came.
  void (*free_sized)(void* block, size_t, size_t) = nullptr;
  void (*free_aligned_sized)(void* block, size_t, size_t) = nullptr;
  // Calls come from inside next_allocator, and have been counted already.
  bool is_inner = false;
};

extern constinit Allocator next_allocator [[gnu::visibility("hidden")]];

// What the __libc_* names lead to. It may differ from next_allocator, and may
// be what next_allocator is built on.
extern constinit Allocator libc_allocator [[gnu::visibility("hidden")]];

// Sets both allocators.
void BindAllocators();

// The object that next_allocator lives in.
const link_map* AllocatorObject();

// False if next_allocator.usable_size is only glibc's, for another's blocks.
bool AllocatorKnowsBlockSizes();

AllocatorKind NextAllocatorKind();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_ALLOCATOR_H_
