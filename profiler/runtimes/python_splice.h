// Sets Python's frames among the native ones.

#ifndef HEAPSIFT_PROFILER_RUNTIMES_PYTHON_SPLICE_H_
#define HEAPSIFT_PROFILER_RUNTIMES_PYTHON_SPLICE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "profiler/runtimes/python_frames.h"

namespace heapsift {

// Puts each run in the place of its call of the evaluator. `ends` has the end
// of each native frame, or is empty.
StackTrace SplicePythonStack(const PythonBuild& build, const StackTrace& native,
                             absl::Span<const uint64_t> ends,
                             const PythonStack& python, absl::Span<Frame> out);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RUNTIMES_PYTHON_SPLICE_H_
