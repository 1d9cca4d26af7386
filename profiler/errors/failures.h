// Failed allocations: causing them on request, and reporting them.

#ifndef HEAPSIFT_PROFILER_ERRORS_FAILURES_H_
#define HEAPSIFT_PROFILER_ERRORS_FAILURES_H_

#include <cstddef>
#include <cstdint>

namespace heapsift {

enum class Failure : uint8_t {
  kNone,
  kAllocator,
  kFailAt,
  kHeapLimit,
};

// Counts one allocation, and says whether a variable makes it fail. It would
// add `growth` bytes to the heap.
Failure CountAndPickFailure(size_t growth);

// Prints the size and the caller's stack, and writes an `oom` profile, within
// rate limits.
void ReportFailure(size_t size, Failure cause);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ERRORS_FAILURES_H_
