// What every allocating entry point does once its countdown has expired.

#ifndef HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_
#define HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "base/dynamic_symbols.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/reuse_check.h"
#include "malloc_hooks/started.h"
#include "profiler/failures/failures.h"
#include "profiler/recorder/recorder.h"

namespace heapsift {

struct Request {
  size_t size;
  size_t alignment = 0;
  // For realloc, the block to replace; and what can measure and free either
  // block. With no owner, realloc's new block is never a guarded one.
  void* old_block = nullptr;
  const Allocator* owner = nullptr;
  // The allocator may refuse these arguments. So it alone answers, and a
  // refusal is no sign that memory has run out.
  bool may_be_invalid = false;
  // Its caller expects an exception in place of null, so none is injected.
  bool must_not_fail = false;
};

// The rare turns of the slow path. The second returns null to decline.
Failure InjectedFailure(const Request& request);
void* ServeGuarded(const Request& request);
// For a gate, which must find no pointer of an earlier block in a new one. The
// first gives SIZE_MAX if that cannot be told.
size_t BytesKeptBy(const Request& request);
void ClearNewPart(const Request& request, void* block, size_t kept);
// Reports the failure, and leaves errno as it was.
[[gnu::cold]] void ReportFailedRequest(size_t size, Failure cause);

struct RecordInPlace {
  void* operator()(void* block, size_t size, uint64_t interval) const {
    RecordAllocation(block, size, interval);
    return block;
  }
};

// `allocate` frees the old block, if there is one, unless it fails. Its result
// and its errno reach the caller unchanged, unless `record` gives a new sample
// another place.
template <typename Allocate, typename Record = RecordInPlace>
[[gnu::always_inline]] inline void* AllocateAndSample(const Request& request,
                                                      Allocate allocate,
                                                      Record record = {}) {
  EnsureStarted();
  const AllocationPlan plan = PlanAllocation(request.size, request.old_block);
  if (plan.inspect) [[unlikely]] {
    const Failure injected = InjectedFailure(request);
    if (injected != Failure::kNone) {
      ReportFailedRequest(request.size, injected);
      errno = ENOMEM;
      return nullptr;
    }
  }
  void* block = plan.guard ? ServeGuarded(request) : nullptr;
  FirstTick first_tick;
  if (block == nullptr) {
    const PendingFree old_block(request.old_block);
    const size_t kept = plan.clears ? BytesKeptBy(request) : SIZE_MAX;
    block = allocate();
    if (kept != SIZE_MAX) [[unlikely]] {
      ClearNewPart(request, block, kept);
    }
    first_tick = old_block.Finish(block != nullptr, plan.replaces_latest);
  }
  if (block == nullptr) [[unlikely]] {
    if ((plan.interval != 0 || plan.inspect) && !request.may_be_invalid) {
      ReportFailedRequest(request.size, Failure::kAllocator);
    }
    return nullptr;
  }
  if (request.size > kLargestRequest) return block;
  if (WasAttached() && plan.interval != 0 && block != request.old_block)
    CheckReuseBySample(block);
  if (first_tick) {
    RecordSuccessor(block, request.size, plan, first_tick);
  } else if (plan.interval != 0) {
    block = record(block, request.size, plan.interval);
  }
  return block;
}

// For a block whose size was not known before it was allocated.
void CountAfterwards(const void* block, size_t size);

// The same for a block that holds a terminated text, or for null. Returns it.
template <typename Character>
void* CountText(void* copy) {
  if (const auto* text = static_cast<const Character*>(copy)) {
    size_t length = 0;
    while (text[length] != 0) ++length;
    CountAfterwards(copy, (length + 1) * sizeof(Character));
  }
  return copy;
}

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_SLOW_PATH_H_
