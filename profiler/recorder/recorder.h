// What the hooks call for each allocation and each free. An allocation whose
// countdown expires goes through PlanAllocation, then its allocator, and then
// perhaps RecordAllocation. Nothing here waits for another thread.

#ifndef HEAPSIFT_PROFILER_RECORDER_RECORDER_H_
#define HEAPSIFT_PROFILER_RECORDER_RECORDER_H_

#include <cstddef>
#include <cstdint>

#include "base/options.h"
#include "profiler/failures/failures.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/sampling/sampler.h"

namespace heapsift {

// The two fast paths.
[[gnu::always_inline]] inline bool CountdownExpires(size_t size) {
  return thread_sampler.Charge(size);
}
[[gnu::always_inline]] inline bool MayBeSampled(const void* block) {
  return address_filter.MayContain(block);
}

struct AllocationPlan {
  // The interval at which the allocation is a sample; 0 if it is none.
  uint64_t interval = 0;
  bool guard = false;
  // Failures are being caused or reported, so every call comes this way.
  bool inspect = false;
  // False if it is not the program's, or the process is not profiled.
  bool counts = false;
  bool clears = false;  // A gate will look for pointers in the block.
  // The block that it replaces is a sample, and the thread's last allocation.
  bool replaces_latest = false;
};

// Follows CountdownExpires. `old_block` is realloc's.
AllocationPlan PlanAllocation(size_t size, const void* old_block = nullptr);

// `home` is where it lay, if it has been moved for being a sample.
void RecordAllocation(const void* block, size_t size, uint64_t interval,
                      uintptr_t home = 0);
// In place of that, whatever the plan, for a block that realloc has made from a
// sample.
void RecordSuccessor(const void* block, size_t size, AllocationPlan plan,
                     FirstTick first_tick);
// For a block that had no plan. In use, it stands for itself alone.
void RecordCertainAllocation(const void* block, size_t size, Weight allocated,
                             FirstTick first_tick);

// Whether `block` is a sample, and this thread has allocated nothing since but
// a request of `charged` bytes that it has yet to plan.
bool IsLatestAllocation(const void* block, size_t charged = 0);

// Call before the block can be reused.
void RecordFree(const void* block);
// For a block that the allocator has just handed out. If its address is that of
// a sample, then that was freed past our hooks.
void RecordUnseenFree(const void* block);

// A free that may not happen, for realloc. The block still counts as live, but
// its address can be reused, until Finish.
class PendingFree {
 public:
  // `block` may be null. One of more than `largest` bytes is left alone.
  explicit PendingFree(const void* block, size_t largest = SIZE_MAX)
      : slot_(block != nullptr && MayBeSampled(block) ? Detach(block, largest)
                                                      : 0) {}
  // The result has a value if a sample was freed.
  FirstTick Finish(bool freed, bool was_latest = false) const {
    return slot_ != 0 ? Settle(freed, was_latest) : std::nullopt;
  }

 private:
  static Handle Detach(const void* block, size_t largest);
  FirstTick Settle(bool freed, bool was_latest) const;

  Handle slot_;
};

// For an allocation that is to be inspected, and would add `growth` bytes to
// the heap: whether a variable makes it fail.
Failure PickFailure(size_t growth);
// Puts the size and the caller's stack in the ledger. If that was asked for, it
// also prints them and writes an `oom` profile, within rate limits.
void RecordFailure(size_t size, Failure cause);

// Whether this process, and not just its parent, has taken a sample.
bool HasTakenSample();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_RECORDER_H_
