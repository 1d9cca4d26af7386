// Failed allocations: causing them on request, and reporting them.

#ifndef HEAPSIFT_PROFILER_FAILURES_FAILURES_H_
#define HEAPSIFT_PROFILER_FAILURES_FAILURES_H_

#include <cstddef>
#include <cstdint>

namespace heapsift {

enum class Failure : uint8_t {
  kNone,
  kAllocator,
  kFailAt,
  kHeapLimit,
};

struct HeapEstimate {
  uint64_t live_bytes;
  uint64_t uncertain_bytes;  // The part that samples stand for.
  uint64_t interval;
};

// Counts one allocation, and says whether a variable makes it fail. It would
// add `growth` bytes to a heap of `live_bytes`.
Failure CountAndPickFailure(size_t growth, const HeapEstimate& heap);

// Prints the size and the caller's stack, within a rate limit, if a variable
// about failures or `heapsift run` asks for that. Returns whether a profile is
// wanted, and the failure deserves one.
bool ReportFailure(size_t size, Failure cause, uint64_t live_bytes);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FAILURES_FAILURES_H_
