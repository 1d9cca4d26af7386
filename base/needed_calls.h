// The system calls that the library makes by default, to hold against seccomp
// filters.

#ifndef HEAPSIFT_BASE_NEEDED_CALLS_H_
#define HEAPSIFT_BASE_NEEDED_CALLS_H_

#include "absl/functional/function_ref.h"
#include "base/syscall_gate.h"

namespace heapsift {

inline constexpr int kFirstFreeDescriptor = 3;

using CallJudge = absl::FunctionRef<Verdict(const SystemCall&)>;

// All that it takes to write a file and name it.
bool AllowsWritingFiles(CallJudge judge, int fd = kFirstFreeDescriptor);

// What a profiled program needs, with no kill for anything that it would try if
// it did not know of the filters.
bool AllowsProfiling(CallJudge judge, int fd = kFirstFreeDescriptor);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_NEEDED_CALLS_H_
