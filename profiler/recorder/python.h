// The one Python interpreter that this process's samples are attributed to.

#ifndef HEAPSIFT_PROFILER_RECORDER_PYTHON_H_
#define HEAPSIFT_PROFILER_RECORDER_PYTHON_H_

#include <link.h>

#include <atomic>

#include "base/stack_trace.h"
#include "profiler/format/header.h"
#include "unwind/process/workspace.h"

namespace heapsift {

// Takes `object` as that interpreter, if it is one and there is none yet.
void AttachToPython(const link_map* object);
// Null until then.
const link_map* PythonObject();

PythonState CurrentPythonState();
void SetPythonState(PythonState state);

extern constinit std::atomic<bool> reads_python_frames
    [[gnu::visibility("hidden")]];

// As CaptureStack, once that is set.
StackTrace CaptureWithPython(Workspace& workspace);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_PYTHON_H_
