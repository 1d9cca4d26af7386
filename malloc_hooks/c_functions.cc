// The exported C allocation functions.

#include <cstddef>

#include "malloc_hooks/allocator.h"
#include "malloc_hooks/hooks.h"

using heapsift::FreeWithSize;
using heapsift::libc_allocator;
using heapsift::next_allocator;

extern "C" {

HEAPSIFT_EXPORT void* malloc(size_t size) noexcept {
  return Malloc(next_allocator, size);
}
HEAPSIFT_EXPORT void free(void* block) noexcept { Free(next_allocator, block); }
HEAPSIFT_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return Calloc(next_allocator, count, size);
}
HEAPSIFT_EXPORT void* realloc(void* block, size_t size) noexcept {
  return Realloc(next_allocator, block, size);
}
// glibc's own calls realloc, but mimalloc's would pass us by.
HEAPSIFT_EXPORT void* reallocarray(void* block, size_t count,
                                   size_t size) noexcept {
  return heapsift::Reallocarray(block, count, size);
}
HEAPSIFT_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return Memalign(next_allocator, alignment, size);
}
HEAPSIFT_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Memalign(next_allocator, alignment, size,
                  &heapsift::Allocator::aligned_alloc);
}
HEAPSIFT_EXPORT int posix_memalign(void** out, size_t alignment,
                                   size_t size) noexcept {
  return PosixMemalign(next_allocator, out, alignment, size);
}
HEAPSIFT_EXPORT void* valloc(size_t size) noexcept {
  return Valloc(next_allocator, size);
}
HEAPSIFT_EXPORT void* pvalloc(size_t size) noexcept {
  return Pvalloc(next_allocator, size);
}
HEAPSIFT_EXPORT size_t malloc_usable_size(void* block) noexcept {
  return next_allocator.usable_size(block);
}

// Its allocator may lack these.
HEAPSIFT_EXPORT void cfree(void* block) noexcept { free(block); }
HEAPSIFT_EXPORT void free_sized(void* block, size_t size) noexcept {
  FreeWithSize(next_allocator.free_sized, block, size, 0);
}
HEAPSIFT_EXPORT void free_aligned_sized(void* block, size_t alignment,
                                        size_t size) noexcept {
  FreeWithSize(next_allocator.free_aligned_sized, block, alignment, size);
}

// glibc's second names.
HEAPSIFT_EXPORT void* __libc_malloc(size_t size) noexcept {
  return Malloc(libc_allocator, size);
}
HEAPSIFT_EXPORT void* __libc_calloc(size_t count, size_t size) noexcept {
  return Calloc(libc_allocator, count, size);
}
HEAPSIFT_EXPORT void* __libc_realloc(void* block, size_t size) noexcept {
  return Realloc(libc_allocator, block, size);
}
HEAPSIFT_EXPORT void* __libc_memalign(size_t alignment, size_t size) noexcept {
  return Memalign(libc_allocator, alignment, size);
}
HEAPSIFT_EXPORT void* __libc_valloc(size_t size) noexcept {
  return Valloc(libc_allocator, size);
}
HEAPSIFT_EXPORT void* __libc_pvalloc(size_t size) noexcept {
  return Pvalloc(libc_allocator, size);
}
HEAPSIFT_EXPORT int __posix_memalign(void** out, size_t alignment,
                                     size_t size) noexcept {
  return PosixMemalign(libc_allocator, out, alignment, size);
}
HEAPSIFT_EXPORT void __libc_free(void* block) noexcept {
  Free(libc_allocator, block);
}
HEAPSIFT_EXPORT void __libc_cfree(void* block) noexcept {
  Free(libc_allocator, block);
}

}  // extern "C"
