// The allocator behind the hooks.

#ifndef HEAPSIFT_MALLOC_HOOKS_ALLOCATOR_H_
#define HEAPSIFT_MALLOC_HOOKS_ALLOCATOR_H_

#include <link.h>

#include <cstddef>
#include <cstdint>

namespace heapsift {

// The calls that every entry point is built from. Written once, by the first
// call into the library, when there is only one thread.
struct Allocator {
  void (*free)(void* block);
  size_t (*usable_size)(void* block);
  // A thread's first allocation takes the slow path, which sets these.
  void* (*malloc)(size_t size) = nullptr;
  void* (*calloc)(size_t count, size_t size) = nullptr;
  void* (*realloc)(void* block, size_t size) = nullptr;
  // `alignment` is a power of two, and at least a word.
  void* (*memalign)(size_t alignment, size_t size) = nullptr;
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

enum class AllocatorKind : uint8_t {
  kGlibc,
  kJemalloc,
  kTcmalloc,
  kMimalloc,
  kOther
};
AllocatorKind NextAllocatorKind();

// For when the allocator builds one of its functions on another, and its call
// comes back through us.
void* NextAlignedAlloc(size_t alignment, size_t size);
int NextPosixMemalign(void** out, size_t alignment, size_t size);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_ALLOCATOR_H_
