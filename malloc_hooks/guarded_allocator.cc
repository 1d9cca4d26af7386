#include "malloc_hooks/guarded_allocator.h"

#include <algorithm>
#include <cstring>

#include "base/log.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/backend.h"
#include "profiler/guards/guards.h"
#include "profiler/process/options.h"

namespace heapsift {
namespace {

constinit Allocator plain_next = {};
constinit Allocator plain_libc = {};

// Has the allocator resize a block of its own in place of the guarded one, so
// that a size of 0, and a failure, get the allocator's answer.
template <typename Resize>
[[gnu::noinline]] void* MoveToAllocator(void* block, size_t size,
                                        const Allocator& plain, Resize resize) {
  const size_t old_size = GuardedSizeBeforeFree(block);
  void* stand_in = plain.malloc(1);
  // Some forms of realloc zero all but what they copy.
  if (stand_in != nullptr && AllocatorKnowsBlockSizes() &&
      &plain == &plain_next)
    memset(stand_in, 0, plain.usable_size(stand_in));
  void* moved = resize(stand_in);
  if (moved == nullptr && size != 0) {
    plain.free(stand_in);
    return nullptr;
  }
  if (moved != nullptr) memcpy(moved, block, std::min(size, old_size));
  FreeGuarded(block);
  return moved;
}

template <Allocator& kPlain>
void Wrap(Allocator& allocator) {
  kPlain = allocator;
  allocator.free_sized = nullptr;
  allocator.free_aligned_sized = nullptr;
  allocator.free = [](void* block) {
    if (IsGuarded(block)) [[unlikely]] {
      return FreeGuarded(block);
    }
    kPlain.free(block);
  };
  allocator.realloc = [](void* block, size_t size) {
    const auto resize = [=](void* old) { return kPlain.realloc(old, size); };
    if (IsGuarded(block)) [[unlikely]] {
      return MoveToAllocator(block, size, kPlain, resize);
    }
    return resize(block);
  };
  if (allocator.reallocarray != nullptr) {
    allocator.reallocarray = [](void* block, size_t count, size_t size) {
      const auto resize = [=](void* old) {
        return kPlain.reallocarray(old, count, size);
      };
      return IsGuarded(block) ? MoveToAllocator(block, ArraySize(count, size),
                                                kPlain, resize)
                              : resize(block);
    };
  }
  allocator.usable_size = [](void* block) {
    if (IsGuarded(block)) [[unlikely]] {
      return GuardedSize(block);
    }
    return kPlain.usable_size(block);
  };
}

}  // namespace

void StartGuardsIfWanted() {
  if (ProfilerOptions().guard_every == 0 || !ProcessIsProfiled()) return;
  // Such a call would hand a guarded block to an allocator that does not own
  // it.
  if (!BackendAllowsGuards()) {
    return Log(
        "guards are off: this program asks its allocator about blocks in a way "
        "that we cannot answer");
  }
  if (!StartGuards()) return;
  Wrap<plain_next>(next_allocator);
  Wrap<plain_libc>(libc_allocator);
}

void* MoveOutOfPool(void* block, size_t size,
                    absl::FunctionRef<void*(void*)> resize) {
  return MoveToAllocator(block, size, plain_next, resize);
}

bool GuardsAreOn() { return plain_next.malloc != nullptr; }

}  // namespace heapsift
