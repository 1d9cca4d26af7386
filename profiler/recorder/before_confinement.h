// The last things that the profiler does before its host confines itself.

#ifndef HEAPSIFT_PROFILER_RECORDER_BEFORE_CONFINEMENT_H_
#define HEAPSIFT_PROFILER_RECORDER_BEFORE_CONFINEMENT_H_

#include "base/syscall_gate.h"

namespace heapsift {

// Makes the ledger, and learns what needs files, while that is still possible.
void PrepareForNewRoot();
// The same, and also what needs other system calls.
void PrepareForFilter(const HostFilter& filter);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_BEFORE_CONFINEMENT_H_
