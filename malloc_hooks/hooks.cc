#include "malloc_hooks/hooks.h"

#include <algorithm>
#include <bit>

#include "base/align.h"
#include "base/arch.h"
#include "malloc_hooks/slow_path.h"

namespace heapsift {

void FreeSlow(void* block, const Allocator& allocator) {
  RecordFree(block);
  allocator.free(block);
}

void* MallocSlow(size_t size, const Allocator& allocator) {
  return AllocateAndSample({size}, [&] { return allocator.malloc(size); });
}

void* CallocSlow(size_t size, const Allocator& allocator) {
  return AllocateAndSample({size}, [&] { return allocator.calloc(1, size); });
}

void* MemalignSlow(size_t alignment, size_t size, const Allocator& allocator) {
  return AllocateAndSample({size, alignment},
                           [&] { return allocator.memalign(alignment, size); });
}

void* ReallocSlow(void* block, size_t size, const Allocator& allocator) {
  if (block == nullptr) return MallocSlow(size, allocator);
  if (size == 0) {
    FreeSlow(block, allocator);
    return nullptr;
  }
  // Nothing can tell the size of a block that came by the __libc_* names.
  const Allocator* owner =
      &allocator == &next_allocator && AllocatorKnowsBlockSizes() ? &allocator
                                                                  : nullptr;
  return AllocateAndSample({size, 0, block, owner},
                           [&] { return allocator.realloc(block, size); });
}

void* Memalign(const Allocator& allocator, size_t alignment, size_t size) {
  if (alignment > kLargestRequest + 1) return FailWith(EINVAL);
  // What glibc gives every block.
  constexpr size_t kLeastAlignment = alignof(std::max_align_t);
  return AllocateAligned(
      allocator, std::bit_ceil(std::max(alignment, kLeastAlignment)), size);
}

int PosixMemalign(const Allocator& allocator, void** out, size_t alignment,
                  size_t size) {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) {
    return EINVAL;
  }
  void* block = AllocateAligned(allocator, alignment, size);
  if (block == nullptr) return ENOMEM;
  *out = block;
  return 0;
}

void* Valloc(const Allocator& allocator, size_t size) {
  return AllocateAligned(allocator, kPageSize, size);
}

void* Pvalloc(const Allocator& allocator, size_t size) {
  return Valloc(allocator,
                size <= kLargestRequest ? RoundUp(size, kPageSize) : size);
}

}  // namespace heapsift
