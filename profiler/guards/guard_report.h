#ifndef HEAPSIFT_PROFILER_GUARDS_GUARD_REPORT_H_
#define HEAPSIFT_PROFILER_GUARDS_GUARD_REPORT_H_

#include <cstdint>
#include <string_view>

#include "base/stack_trace.h"
#include "profiler/guards/guard_pool.h"

namespace heapsift {

enum class MemoryError : uint8_t {
  kDoubleFree,
  kInvalidFree,
  kUseAfterFree,
  kOverflow,
  kUnderflow
};

// What it is to touch `address`, which lies outside `block` unless that is
// freed.
MemoryError ClassifyAccess(const GuardedBlock& block, uintptr_t address);

// Prints and saves a report. `action` names what `stack` was doing, and `block`
// may be null. Returns once any other thread's report is complete too, since
// the caller is about to end the process.
void ReportMemoryError(MemoryError error, uintptr_t address,
                       const GuardedBlock* block, std::string_view action,
                       const StackTrace& stack);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_GUARDS_GUARD_REPORT_H_
