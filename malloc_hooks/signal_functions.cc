// The exported ways to set a signal's action. While guards are on, they keep
// our fault handler in front of one that the host installs later, and show the
// host its own. Otherwise they only pass the call on.
//
// Also those that send a signal. Many programs end a graceful stop by sending
// themselves the one that asked for it, which must not be taken for a kill.

#include <atomic>
#include <csignal>

#include "absl/functional/function_ref.h"
#include "base/launcher.h"
#include "base/libc.h"
#include "base/system.h"
#include "malloc_hooks/guarded_allocator.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/guards/guards.h"
#include "profiler/recorder/lifecycle.h"

namespace heapsift {
namespace {

using SetAction = int(int, const struct sigaction*, struct sigaction*);
using SetHandler = sighandler_t(int, sighandler_t);

constexpr NextFunction<SetAction> next_sigaction("sigaction");
constexpr NextFunction<SetHandler> next_signal("signal");
constexpr NextFunction<SetHandler> next_sysv_signal("__sysv_signal");
constexpr NextFunction<int(int)> next_raise("raise");
constexpr NextFunction<int(pid_t, int)> next_kill("kill");

// Then a launcher's filter lets us ask about handlers too.
constinit std::atomic<bool> host_has_asked = false;

// The next definition does the work even while guards are on, since it may be a
// wrapper too, such as Java's libjsig.
template <typename Function, typename... Args>
auto PassOn(NextFunction<Function> original, int signal, Args... args) {
  EnsureStarted();
  host_has_asked.store(true, std::memory_order_relaxed);
  Function* const next = *original;
  if (!GuardsAreOn() || (signal != SIGSEGV && signal != SIGBUS)) {
    return next(signal, args...);
  }
  decltype(next(signal, args...)) result{};
  LetHostSetAction(signal, [&] { result = next(signal, args...); });
  return result;
}

bool AsksToStop(int signal) { return signal == SIGTERM || signal == SIGINT; }

// For a call by which the process sends itself such a signal.
[[gnu::noinline]] int StopBySignal(int signal, absl::FunctionRef<int()> send) {
  // The first process of a container does not die of it.
  if (!TryToStart() || ProcessId() == 1) return send();
  if (HostHasFilter() ||
      (MayBeUnderLaunchersFilter() && !host_has_asked.load())) {
    const ScopedEnding ending(Ending::kOwnSignal);
    return send();
  }
  // From the signal's own handler, as in node, it dies only after we return.
  if (struct sigaction action{}; LibcSigaction(signal, nullptr, &action) == 0 &&
                                 action.sa_handler == SIG_DFL) {
    NoteEnding(Ending::kOwnSignal);
  }
  return send();
}

int Raise(int signal) {
  if (!AsksToStop(signal)) return (*next_raise)(signal);
  return StopBySignal(signal, [=] { return (*next_raise)(signal); });
}

int Kill(pid_t pid, int signal) {
  if (!AsksToStop(signal) || pid != ProcessId())
    return (*next_kill)(pid, signal);
  return StopBySignal(signal, [=] { return (*next_kill)(pid, signal); });
}

}  // namespace
}  // namespace heapsift

extern "C" {

HEAPSIFT_EXPORT int sigaction(int number, const struct sigaction* action,
                              struct sigaction* previous) noexcept {
  return heapsift::PassOn(heapsift::next_sigaction, number, action, previous);
}

HEAPSIFT_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return heapsift::PassOn(heapsift::next_signal, number, handler);
}

// What `signal` means in a program compiled as strict ISO C.
HEAPSIFT_EXPORT sighandler_t __sysv_signal(int number,
                                           sighandler_t handler) noexcept {
  return heapsift::PassOn(heapsift::next_sysv_signal, number, handler);
}

HEAPSIFT_EXPORT int raise(int signal) noexcept {
  return heapsift::Raise(signal);
}

HEAPSIFT_EXPORT int kill(pid_t pid, int signal) noexcept {
  return heapsift::Kill(pid, signal);
}

}  // extern "C"
