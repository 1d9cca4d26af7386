// The exported functions that start, detach or end a process without running
// libc's handlers. Each tells the recorder, and otherwise only passes the call
// on.

#include <unistd.h>

#include <cstdlib>

#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/recorder/gate_link.h"
#include "profiler/recorder/lifecycle.h"

namespace heapsift {
namespace {

constexpr NextFunction<pid_t()> next_fork("_Fork");
constexpr NextFunction<pid_t()> next_plain_fork("fork");
constexpr NextFunction<pid_t()> next_setsid("setsid");
constexpr NextFunction<int(int, int)> next_daemon("daemon");
constexpr NextFunction<void(int)> next_exit("_exit");
constexpr NextFunction<void(int)> next_c_exit("_Exit");

[[noreturn]] void ExitAtOnce(NextFunction<void(int)> next, int status) {
  NoteEnding(Ending::kImmediateExit);
  (*next)(status);
  __builtin_unreachable();
}

}  // namespace

extern "C" {

// A handler that calls this may have interrupted a write to the ledger, which
// the child must not finish.
HEAPSIFT_EXPORT pid_t _Fork() noexcept {
  // Where libc has none, only a program that has looked for it calls this.
  if (*next_fork == nullptr) return (*next_plain_fork)();
  const pid_t child = (*next_fork)();
  if (child == 0) AfterForkInChild();
  return child;
}

HEAPSIFT_EXPORT pid_t setsid() noexcept {
  const pid_t session = (*next_setsid)();
  if (session > 0 && started.load()) AfterNewSession();
  return session;
}

// libc's own calls to _exit and setsid do not come through us.
HEAPSIFT_EXPORT int daemon(int keep_directory, int keep_descriptors) noexcept {
  // Its heap lives on in the child, so the parent leaves nothing to ask for.
  const ScopedEnding ending(Ending::kDiscarded);
  WaitForGate(Ending::kExec);
  const int result = (*next_daemon)(keep_directory, keep_descriptors);
  if (result == 0 && started.load()) AfterNewSession();
  return result;
}

HEAPSIFT_EXPORT void _exit(int status) { ExitAtOnce(next_exit, status); }

HEAPSIFT_EXPORT void _Exit(int status) noexcept {
  ExitAtOnce(next_c_exit, status);
}

}  // extern "C"
}  // namespace heapsift
