// The interpreters whose frames go into this process's stacks: at most one for
// each runtime.

#ifndef HEAPSIFT_PROFILER_RECORDER_INTERPRETERS_H_
#define HEAPSIFT_PROFILER_RECORDER_INTERPRETERS_H_

#include <atomic>

#include "base/stack_trace.h"
#include "profiler/stacks/script_stack.h"
#include "runtimes/table.h"
#include "unwind/process/workspace.h"

namespace heapsift {

// Call once for a runtime. `reader` gets every stack that has a frame in
// `interpreter`.
void StartReadingScripts(RuntimeId runtime, ModuleId interpreter,
                         ScriptReader* reader);

RuntimeState CurrentState(RuntimeId runtime);
void ReportState(RuntimeId runtime, RuntimeState state);

extern constinit std::atomic<bool> reads_scripts [[gnu::visibility("hidden")]];

// As CaptureStack, once that is set.
StackTrace CaptureWithScripts(Workspace& workspace);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_INTERPRETERS_H_
