// The opt-in methods that run other people's code inside malloc.

#ifndef HEAPSIFT_UNWIND_LIBRARY_UNWINDERS_H_
#define HEAPSIFT_UNWIND_LIBRARY_UNWINDERS_H_

#include "base/method.h"
#include "base/stack_trace.h"
#include "unwind/process/workspace.h"

namespace heapsift {

// Loads and warms up libunwind or libgcc. Returns null, or why it failed. It
// calls dlopen, so it must not run inside malloc.
const char* LoadUnwindLibrary(Method method);

StackTrace CaptureWithLibrary(Method method, Workspace& workspace);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_LIBRARY_UNWINDERS_H_
