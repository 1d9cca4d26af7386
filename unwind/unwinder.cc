#include "unwind/unwinder.h"

#include <atomic>
#include <optional>

#include "base/log.h"
#include "base/private_stack.h"
#include "base/syscall_gate.h"
#include "unwind/library_unwinders.h"
#include "unwind/process/loaded_code.h"
#include "unwind/process/probed_memory.h"
#include "unwind/process/thread_stack.h"
#include "unwind/walk/walker.h"

namespace heapsift {
namespace {

constinit std::atomic<Method> current_method = Method::kCfi;

// A walk of its own, since the recorded one may stop at the depth limit or
// follow frame pointers.
[[gnu::noinline]] void LearnThreadStack(Workspace& workspace) {
  if (ThreadStack::Current().LearnWithoutProbes(workspace.start.sp())) return;
  LoadedCode code(LoadedCode::kTables, workspace);
  ProbedMemory stack(ThreadStack::Current().trusted());
  const std::optional<AddressRange> stretch =
      Walker(code, stack, ProcessEntryRange(), workspace.walker)
          .FindOutermostStretch(workspace.start);
  if (stretch) ThreadStack::Current().Learn(*stretch);
}

// Apart, so that its large frame and the one above are never stacked.
template <bool kWithEnds>
[[gnu::noinline]] StackTrace WalkAndRecord(Method method,
                                           Workspace& workspace) {
  LoadedCode code(
      method == Method::kFp ? LoadedCode::kFramePointers : LoadedCode::kTables,
      workspace);
  ProbedMemory stack(ThreadStack::Current().trusted());
  Walker walker(code, stack, ProcessEntryRange(), workspace.walker);
  return kWithEnds ? walker.WalkWithEnds(workspace.start, workspace.frames(),
                                         workspace.frame_ends())
                   : walker.Walk(workspace.start, workspace.frames());
}

// From `workspace.start`.
template <bool kWithEnds = false>
[[gnu::always_inline]] inline StackTrace Walk(Method method,
                                              Workspace& workspace) {
  if (ThreadStack::Current().ShouldTryToLearn(workspace.start.sp()))
      [[unlikely]] {
    LearnThreadStack(workspace);
  }
  const StackTrace trace = WalkAndRecord<kWithEnds>(method, workspace);
  // A tail call would end the frame that the walk starts in.
  asm volatile("");
  return trace;
}

// After a fault the library's own state cannot be trusted.
[[gnu::noinline]] StackTrace CaptureOrGiveUp(Method method,
                                             Workspace& workspace) {
  // Its system calls do not pass through the gate.
  const ScopedCallsInFlight in_flight;
  if (HostHasFilter()) return {{}, StackEnd::kNotCaptured};
  const StackTrace trace = CaptureWithLibrary(method, workspace);
  if (trace.end == StackEnd::kFault &&
      current_method.exchange(Method::kCfi) != Method::kCfi) {
    RunOnPrivateStack([method] {
      Log(MethodName(method),
          " faulted while unwinding; using cfi from now on");
    });
  }
  return trace;
}

}  // namespace

void SelectMethod(Method method) {
  if (NeedsLibrary(method)) {
    if (const char* error = LoadUnwindLibrary(method)) {
      Log("method ", MethodName(method), " is unavailable (", Plain{error},
          "); using cfi");
      method = Method::kCfi;
    }
  }
  current_method.store(method, std::memory_order_release);
}

Method CurrentMethod() {
  return current_method.load(std::memory_order_acquire);
}

[[gnu::noinline]] StackTrace CaptureStack(Workspace& workspace) {
  const Method method = CurrentMethod();
  if (method == Method::kNone) return {{}, StackEnd::kNotCaptured};
  if (NeedsLibrary(method)) return CaptureOrGiveUp(method, workspace);
  CaptureRegisters(workspace.start);
  return Walk(method, workspace);
}

[[gnu::noinline]] StackTrace CaptureStackWithEnds(Workspace& workspace) {
  CaptureRegisters(workspace.start);
  return Walk</*kWithEnds=*/true>(CurrentMethod(), workspace);
}

[[gnu::noinline]] StackTrace CaptureForReport(Workspace* workspace) {
  if (workspace == nullptr) return {{}, StackEnd::kOverflow};
  CaptureRegisters(workspace->start);
  return Walk(CurrentMethod(), *workspace);
}

StackTrace CaptureInterrupted(const ucontext_t& context, Workspace* workspace) {
  if (workspace == nullptr) return {{}, StackEnd::kOverflow};
  workspace->start = InterruptedRegisters(context);
  return Walk(CurrentMethod(), *workspace);
}

}  // namespace heapsift
