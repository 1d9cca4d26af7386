// The exported ways to set a signal's action. While guards are on, they keep
// our fault handler in front of one that the host installs later, and show the
// host its own. Otherwise they only pass the call on.

#include "malloc_hooks/signal_functions.h"

#include <csignal>

#include "malloc_hooks/allocator.h"
#include "malloc_hooks/guarded_allocator.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/startup.h"
#include "profiler/profiler.h"
#include "unwind/fault_handler.h"

namespace heapsift {
namespace {

using SetAction = int(int, const struct sigaction*, struct sigaction*);
using SetHandler = sighandler_t(int, sighandler_t);

constinit SetAction* next_sigaction = nullptr;
constinit SetHandler* next_signal = nullptr;
constinit SetHandler* next_sysv_signal = nullptr;

bool Intercepts(int signal) {
  EnsureStarted();
  // A child of vfork that resets its handlers must not change its parent's.
  return GuardsAreOn() && (signal == SIGSEGV || signal == SIGBUS) &&
         !SharesParentsMemory();
}

sighandler_t ExchangeHandler(int signal, sighandler_t handler, unsigned flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  struct sigaction previous {};
  ExchangeHostAction(signal, &action, &previous);
  return previous.sa_handler;
}

}  // namespace

void BindSignalFunctions() {
  FindNextDefinition("sigaction").BindTo(next_sigaction);
  FindNextDefinition("signal").BindTo(next_signal);
  FindNextDefinition("__sysv_signal").BindTo(next_sysv_signal);
}

}  // namespace heapsift

extern "C" {

HEAPSIFT_EXPORT int sigaction(int signal, const struct sigaction* action,
                              struct sigaction* previous) noexcept {
  if (!heapsift::Intercepts(signal))
    return heapsift::next_sigaction(signal, action, previous);
  heapsift::ExchangeHostAction(signal, action, previous);
  return 0;
}

HEAPSIFT_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (!heapsift::Intercepts(number) || handler == SIG_ERR)
    return heapsift::next_signal(number, handler);
  return heapsift::ExchangeHandler(number, handler, SA_RESTART);
}

// What `signal` means in a program compiled as strict ISO C.
HEAPSIFT_EXPORT sighandler_t __sysv_signal(int number,
                                           sighandler_t handler) noexcept {
  if (!heapsift::Intercepts(number) || handler == SIG_ERR)
    return heapsift::next_sysv_signal(number, handler);
  return heapsift::ExchangeHandler(number, handler, SA_RESETHAND | SA_NODEFER);
}

}  // extern "C"
