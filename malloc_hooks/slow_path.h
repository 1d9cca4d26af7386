// What every allocating entry point does once its countdown has expired.

#ifndef HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_
#define HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "malloc_hooks/allocator.h"
#include "malloc_hooks/started.h"
#include "profiler/failures/failures.h"
#include "profiler/recorder/recorder.h"

namespace heapsift {

// Allocators differ past this size: some wrap around, some leave errno alone.
inline constexpr size_t kLargestRequest = PTRDIFF_MAX;

struct Request {
  size_t size;
  size_t alignment = 0;
  // For realloc: the block to replace, and what can measure and free it. With
  // no owner, the new block is never a guarded one.
  void* old_block = nullptr;
  const Allocator* owner = nullptr;
};

// The rare turns of the slow path. The second returns null to decline.
Failure InjectedFailure(const Request& request);
void* ServeGuarded(const Request& request);
[[gnu::cold]] void* FailWith(int error);
[[gnu::cold]] void* FailRequest(size_t size, Failure cause, bool report);

// `allocate` frees the old block, if there is one, unless it fails.
template <typename Allocate>
[[gnu::always_inline]] inline void* AllocateAndSample(const Request& request,
                                                      Allocate allocate) {
  EnsureStarted();
  const AllocationPlan plan = PlanAllocation(request.size);
  if (plan.inspect) [[unlikely]] {
    const Failure injected = InjectedFailure(request);
    if (injected != Failure::kNone) {
      return FailRequest(request.size, injected, true);
    }
  }
  void* block = plan.guard ? ServeGuarded(request) : nullptr;
  if (block == nullptr && request.size <= kLargestRequest) {
    const PendingFree old_block(request.old_block);
    block = allocate();
    old_block.Finish(block != nullptr);
  }
  if (block == nullptr) [[unlikely]] {
    return FailRequest(request.size, Failure::kAllocator,
                       plan.interval != 0 || plan.inspect);
  }
  if (plan.interval != 0) {
    RecordAllocation(block, request.size, plan.interval);
  }
  return block;
}

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_
