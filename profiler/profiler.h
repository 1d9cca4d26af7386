// The profiler of this process: what the hooks call.

#ifndef HEAPSIFT_PROFILER_PROFILER_H_
#define HEAPSIFT_PROFILER_PROFILER_H_

#include <cstddef>
#include <cstdint>

#include "base/byte_source.h"
#include "base/options.h"
#include "profiler/records.h"
#include "profiler/tables/address_filter.h"
#include "profiler/thread_state.h"

namespace heapsift {

extern constinit AddressFilter address_filter [[gnu::visibility("hidden")]];

// The two fast paths.
[[gnu::always_inline]] inline bool CountdownExpires(size_t size) {
  return thread_state.sampler.Charge(size);
}
[[gnu::always_inline]] inline bool MayBeSampled(const void* block) {
  return address_filter.MayContain(block);
}

// Call once, before all that follows. `options` must live for ever.
void StartProfiler(const Options& options);
const Options& ProfilerOptions();

// Other threads notice a change at their next sample, or within 16 MiB.
uint64_t SampleInterval();
void SetSampleInterval(uint64_t interval);

// For good: no samples, no ledger and no files.
void DisableProfiler();
// False once disabled, and in a child under HEAPSIFT_CHILDREN=0.
bool ProcessIsProfiled();
// The first profiled process among this one and its ancestors.
int RootProcessId();

// For a fork handler in the child.
void RestartProfilerInChild();

// From now on DecideSample picks blocks to guard.
void StartPickingGuards();

struct Decision {
  // The interval at which the allocation is a sample; 0 if it is none.
  uint64_t interval = 0;
  bool guard = false;
  // Failures are being caused or reported, so every call comes this way.
  bool inspect = false;
};

// Follows CountdownExpires.
Decision DecideSample(size_t size);

void RecordAllocation(const void* block, size_t size, uint64_t interval);

// Call before the block can be reused. Takes a lock only for a sample.
void RecordFree(const void* block);

// A free that may not happen, for realloc. The block still counts as live, but
// its address can be reused, until Finish.
class PendingFree {
 public:
  // `block` may be null.
  explicit PendingFree(const void* block) : block_(block) {
    if (block != nullptr && MayBeSampled(block)) Detach();
  }
  void Finish(bool freed) const {
    if (slot_ != 0) Settle(freed);
  }

 private:
  void Detach();
  void Settle(bool freed) const;

  const void* block_;
  Ref slot_ = 0;
};

// The tables, readable from any thread or signal handler.
const ByteSource& ProfilerRecords();

ProcessIdentity DescribeProcess();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROFILER_H_
