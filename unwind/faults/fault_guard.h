#ifndef HEAPSIFT_UNWIND_FAULTS_FAULT_GUARD_H_
#define HEAPSIFT_UNWIND_FAULTS_FAULT_GUARD_H_

#include "absl/functional/function_ref.h"

namespace heapsift {

// Call at start-up.
void EnableFaultGuard();

// Runs `work`, and abandons it if it raises SIGSEGV or SIGBUS, even on a thread
// that blocks them. Returns whether it finished. Costs two system calls, or
// four on such a thread.
bool RunUnderFaultGuard(absl::FunctionRef<void()> work);

// Whether this thread is in that work.
bool IsUnderFaultGuard();

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_FAULTS_FAULT_GUARD_H_
