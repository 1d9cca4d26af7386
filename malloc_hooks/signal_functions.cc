// The exported ways to set a signal's action. While guards are on, they keep
// our fault handler in front of one that the host installs later, and show the
// host its own. Otherwise they only pass the call on.

#include <csignal>

#include "malloc_hooks/guarded_allocator.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/guards/guards.h"

namespace heapsift {
namespace {

using SetAction = int(int, const struct sigaction*, struct sigaction*);
using SetHandler = sighandler_t(int, sighandler_t);

constexpr NextFunction<SetAction> next_sigaction("sigaction");
constexpr NextFunction<SetHandler> next_signal("signal");
constexpr NextFunction<SetHandler> next_sysv_signal("__sysv_signal");

// The next definition does the work even while guards are on, since it may be a
// wrapper too, such as Java's libjsig.
template <typename Function, typename... Args>
auto PassOn(NextFunction<Function> original, int signal, Args... args) {
  EnsureStarted();
  Function* const next = *original;
  if (!GuardsAreOn() || (signal != SIGSEGV && signal != SIGBUS)) {
    return next(signal, args...);
  }
  decltype(next(signal, args...)) result{};
  LetHostSetAction(signal, [&] { result = next(signal, args...); });
  return result;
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

}  // extern "C"
