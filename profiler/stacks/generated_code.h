// A JIT keeps moving its code, so stacks through it never stop being new, and
// would fill the tables of a long-running service. Past a share of the memory
// cap, their generated frames are merged.

#ifndef HEAPSIFT_PROFILER_STACKS_GENERATED_CODE_H_
#define HEAPSIFT_PROFILER_STACKS_GENERATED_CODE_H_

#include "absl/types/span.h"
#include "base/stack_trace.h"

namespace heapsift {

// Returns `trace`, or if frames are now being merged, a copy in `storage` with
// kGeneratedFrame for each run of frames that have no module. `storage` may be
// where `trace` is. Stacks with such frames have taken `spent` bytes so far.
StackTrace MergeGeneratedFramesIfDue(const StackTrace& trace, uint64_t spent,
                                     absl::Span<Frame> storage);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_STACKS_GENERATED_CODE_H_
