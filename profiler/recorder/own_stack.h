#ifndef HEAPSIFT_PROFILER_RECORDER_OWN_STACK_H_
#define HEAPSIFT_PROFILER_RECORDER_OWN_STACK_H_

#include "base/stack_trace.h"
#include "profiler/recorder/interpreters.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/stacks/generated_code.h"
#include "unwind/unwinder.h"

namespace heapsift {

// The host's stack as the tables are to have it. Its frames live in
// `workspace`, which may be null.
[[gnu::always_inline]] inline StackTrace CaptureHostStack(
    Workspace* workspace) {
  if (workspace == nullptr) return {{}, StackEnd::kOverflow};
  const bool has_scripts = reads_scripts.load(std::memory_order_acquire);
  const StackTrace stack =
      has_scripts ? CaptureWithScripts(*workspace) : CaptureStack(*workspace);
  const uint64_t spent = own_tables.sites().generated_bytes();
  return spent == 0
             ? stack
             : MergeGeneratedFramesIfDue(stack, spent, workspace->frames());
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_OWN_STACK_H_
