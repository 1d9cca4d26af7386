// Sets a script's frames among the native ones.
//
// Each run takes the place of its call of the evaluator. Where the evaluator is
// plumbing, three more rules hold:
// - The interpreter's own frames between two runs are left out. They are most
//   of the stack, and would push the program's lines past the depth limit.
// - The native stack ends at the first frame of its JIT, which no walk can be
//   trusted to cross.
// - The result is complete if it has all of the script's frames.

#ifndef HEAPSIFT_PROFILER_STACKS_SPLICE_H_
#define HEAPSIFT_PROFILER_STACKS_SPLICE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "profiler/stacks/script_stack.h"

namespace heapsift {

// `ends` has the end of each native frame, or is empty.
StackTrace SpliceScriptStack(ModuleId interpreter, StackTrace native,
                             absl::Span<const uint64_t> ends,
                             const ScriptStack& script, absl::Span<Frame> out);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_STACKS_SPLICE_H_
