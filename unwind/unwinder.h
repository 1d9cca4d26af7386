// The one way to capture a stack, whatever the method.

#ifndef HEAPSIFT_UNWIND_UNWINDER_H_
#define HEAPSIFT_UNWIND_UNWINDER_H_

#include <ucontext.h>

#include "base/method.h"
#include "base/stack_trace.h"
#include "unwind/process/workspace.h"

namespace heapsift {

// Whether SelectMethod has to load a library, and so cannot run inside malloc.
constexpr bool NeedsLibrary(Method method) {
  return method == Method::kLibunwind || method == Method::kLibgcc;
}

// Chooses the process's method. One that is unavailable gets a message, and
// `cfi` in its place.
void SelectMethod(Method method);

Method CurrentMethod();

// Captures the caller's stack by the current method. The frames live in
// `workspace`.
StackTrace CaptureStack(Workspace& workspace);

// The same, and also fills the workspace's frame_ends(). Only for the methods
// cfi and fp.
StackTrace CaptureStackWithEnds(Workspace& workspace);

// For reports, which need a stack whatever the method: these use cfi, unless
// the method is fp. `workspace` may be null. The second starts where a signal
// handler's `context` was interrupted.
StackTrace CaptureForReport(Workspace* workspace);
StackTrace CaptureInterrupted(const ucontext_t& context, Workspace* workspace);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_UNWINDER_H_
