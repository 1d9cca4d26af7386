#include "unwind/faults/fault_guard.h"

#include <csignal>
#include <utility>

#include "base/system.h"
#include "unwind/faults/fault_handler.h"
#include "unwind/registers.h"

namespace heapsift {
namespace {

struct Guard {
  void* jump_buffer[5];
  // Where there is room, even if the fault was a stack overflow.
  uint64_t sp;
  // A signal that someone sent, which the host may have been blocking.
  siginfo_t intercepted;
};

constinit thread_local Guard* active_guard = nullptr;

[[noreturn]] void Abandon() { __builtin_longjmp(active_guard->jump_buffer, 1); }

bool ClaimFault(int /*signal*/, const siginfo_t& info, ucontext_t& context) {
  if (active_guard == nullptr) return false;
  if (IsFault(info)) {
    // Returning from the handler lets the kernel restore the signal stack and
    // the floating-point state, which a jump out of it would not.
    ResumeAt(context, Abandon, active_guard->sp);
  } else {
    active_guard->intercepted = info;
  }
  return true;
}

[[gnu::noinline]] bool TryToRun(Guard& guard, absl::FunctionRef<void()> work) {
  guard.sp = CurrentStackPointer();
  if (__builtin_setjmp(guard.jump_buffer) != 0) return false;
  work();
  return true;
}

}  // namespace

void EnableFaultGuard() { AddFaultClaimer(ClaimFault); }

bool IsUnderFaultGuard() { return active_guard != nullptr; }

bool RunUnderFaultGuard(absl::FunctionRef<void()> work) {
  Guard guard{};
  bool finished = false;
  {
    // Other signals wait, or a fault in the host's handler would pass for ours.
    const ScopedSignalBlock block(~kSynchronousSignals);
    Guard* const outer = std::exchange(active_guard, &guard);
    constexpr uint64_t kFaults = SignalBit(SIGSEGV) | SignalBit(SIGBUS);
    const uint64_t blocked_faults = block.previous() & kFaults;
    if (blocked_faults != 0) ChangeSignalMask(SIG_UNBLOCK, blocked_faults);
    finished = TryToRun(guard, work);
    if (blocked_faults != 0) ChangeSignalMask(SIG_BLOCK, blocked_faults);
    active_guard = outer;
  }
  if (guard.intercepted.si_signo != 0) Resend(guard.intercepted);
  return finished;
}

}  // namespace heapsift
