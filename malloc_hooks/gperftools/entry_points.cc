// tcmalloc's own names for the allocation functions. A block may come from one
// family and go back through the other, so both must pass through the hooks.

#include <atomic>
#include <cstddef>

#include "base/dynamic_symbols.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/operators/operator_routes.h"

namespace heapsift {
namespace {

// Unlike operator new, never the program's replacement, which may be our
// caller.
template <Form kForm>
[[gnu::always_inline]] inline void* TcNew(size_t size, size_t alignment = 0) {
  const auto allocate = [size, alignment] {
    return (kForm & kAligned) != 0 ? Memalign(next_allocator, alignment, size)
                                   : Malloc(next_allocator, size);
  };
  void* block = allocate();
  if (block != nullptr) [[likely]] {
    return block;
  }
  return RunNewHandlers(size, alignment, kForm, __builtin_return_address(0),
                        allocate);
}

constinit std::atomic<bool> tcmalloc_was_called = false;

// Newer tcmallocs, such as 2.16, call tc_malloc from their constructor until
// that has set them up. Ours may lead to jemalloc, mimalloc or a guarded block,
// so they would call it for ever. Our start-up cannot do this: it may run in
// tcmalloc's call of mmap, under its lock.
[[gnu::cold, gnu::noinline]] void CallTcmallocOnce() {
  tcmalloc_was_called.store(true, std::memory_order_relaxed);
  Allocator tcmalloc = {};
  FindNextDefinition("tc_malloc").BindTo(tcmalloc.malloc);
  FindNextDefinition("tc_free").BindTo(tcmalloc.free);
  tcmalloc.free(tcmalloc.malloc(1));
}

}  // namespace

// Callers may pass further arguments, such as a size, which are ignored.
#define HEAPSIFT_ALIAS(name, target) \
  __attribute__((visibility("default"), alias(#target))) decltype(target) name

extern "C" {

HEAPSIFT_EXPORT void* tc_malloc(size_t size) noexcept {
  if (!tcmalloc_was_called.load(std::memory_order_relaxed)) [[unlikely]] {
    CallTcmallocOnce();
  }
  return Malloc(next_allocator, size);
}
HEAPSIFT_EXPORT void* tc_malloc_skip_new_handler(size_t size) noexcept {
  return MallocSkippingNewHandler(size);
}
HEAPSIFT_EXPORT void* tc_calloc(size_t count, size_t size) noexcept {
  return Calloc(next_allocator, count, size);
}
HEAPSIFT_EXPORT void* tc_realloc(void* block, size_t size) noexcept {
  return Realloc(next_allocator, block, size);
}
HEAPSIFT_EXPORT void* tc_memalign(size_t alignment, size_t size) noexcept {
  return Memalign(next_allocator, alignment, size);
}
HEAPSIFT_EXPORT int tc_posix_memalign(void** out, size_t alignment,
                                      size_t size) noexcept {
  return PosixMemalign(next_allocator, out, alignment, size);
}
HEAPSIFT_EXPORT void* tc_valloc(size_t size) noexcept {
  return Valloc(next_allocator, size);
}
HEAPSIFT_EXPORT void* tc_pvalloc(size_t size) noexcept {
  return Pvalloc(next_allocator, size);
}
HEAPSIFT_EXPORT size_t tc_malloc_size(void* block) noexcept {
  return next_allocator.usable_size(block);
}
HEAPSIFT_EXPORT void tc_free(void* block) noexcept {
  Free(next_allocator, block);
}
HEAPSIFT_EXPORT void* tc_new(size_t size) { return TcNew<kPlain>(size); }
HEAPSIFT_EXPORT void* tc_new_nothrow(size_t size) noexcept {
  return TcNew<kNothrow>(size);
}
HEAPSIFT_EXPORT void* tc_new_aligned(size_t size, size_t alignment) {
  return TcNew<kAligned>(size, alignment);
}
HEAPSIFT_EXPORT void* tc_new_aligned_nothrow(size_t size,
                                             size_t alignment) noexcept {
  return TcNew<kAligned | kNothrow>(size, alignment);
}

HEAPSIFT_ALIAS(malloc_size, tc_malloc_size);
HEAPSIFT_ALIAS(tc_newarray, tc_new);
HEAPSIFT_ALIAS(tc_newarray_nothrow, tc_new_nothrow);
HEAPSIFT_ALIAS(tc_newarray_aligned, tc_new_aligned);
HEAPSIFT_ALIAS(tc_newarray_aligned_nothrow, tc_new_aligned_nothrow);
HEAPSIFT_ALIAS(tc_cfree, tc_free);
HEAPSIFT_ALIAS(tc_free_sized, tc_free);
HEAPSIFT_ALIAS(tc_free_aligned_sized, tc_free);
HEAPSIFT_ALIAS(tc_delete, tc_free);
HEAPSIFT_ALIAS(tc_delete_sized, tc_free);
HEAPSIFT_ALIAS(tc_delete_nothrow, tc_free);
HEAPSIFT_ALIAS(tc_delete_aligned, tc_free);
HEAPSIFT_ALIAS(tc_delete_sized_aligned, tc_free);
HEAPSIFT_ALIAS(tc_delete_aligned_nothrow, tc_free);
HEAPSIFT_ALIAS(tc_deletearray, tc_free);
HEAPSIFT_ALIAS(tc_deletearray_sized, tc_free);
HEAPSIFT_ALIAS(tc_deletearray_nothrow, tc_free);
HEAPSIFT_ALIAS(tc_deletearray_aligned, tc_free);
HEAPSIFT_ALIAS(tc_deletearray_sized_aligned, tc_free);
HEAPSIFT_ALIAS(tc_deletearray_aligned_nothrow, tc_free);

}  // extern "C"
}  // namespace heapsift
