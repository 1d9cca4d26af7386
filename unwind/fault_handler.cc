#include "unwind/fault_handler.h"

#include <atomic>
#include <initializer_list>

#include "base/signal_action.h"
#include "base/system.h"

namespace heapsift {
namespace {

constinit std::atomic<FaultClaimer*> claimers[2] = {};
constinit struct sigaction host_actions[2] = {};

struct sigaction& HostAction(int signal) {
  return host_actions[signal == SIGSEGV ? 0 : 1];
}

void PassToHost(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = HostAction(signal);
  if (HasHandler(action)) {
    if ((action.sa_flags & SA_RESETHAND) != 0) {
      HostAction(signal).sa_handler = SIG_DFL;
    }
    // The kernel passes all three arguments to either kind of handler.
    return action.sa_sigaction(signal, info, context);
  }
  if (action.sa_handler == SIG_IGN && !IsFault(*info)) return;
  // The default action, with the original cause and registers in the core dump.
  const struct sigaction fatal = {};
  __sigaction(signal, &fatal, nullptr);
  ChangeSignalMask(SIG_BLOCK, SignalBit(signal));  // Until we return.
  Syscall(SYS_rt_tgsigqueueinfo, ProcessId(), ThreadId(), signal, info);
}

void HandleFault(int signal, siginfo_t* info, void* context) {
  for (const auto& entry : claimers) {
    FaultClaimer* claimer = entry.load();
    if (claimer != nullptr &&
        claimer(signal, *info, *static_cast<ucontext_t*>(context))) {
      return;
    }
  }
  PassToHost(signal, info, context);
}

// With the host's mask and flags, so that the kernel sets up the stack and the
// mask that the host's handler expects.
void InstallInFrontOfHost(int signal) {
  struct sigaction ours = HostAction(signal);
  if (!HasHandler(ours)) ours.sa_flags = SA_ONSTACK | SA_RESTART;
  ours.sa_flags =
      static_cast<int>((ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
  ours.sa_sigaction = HandleFault;
  __sigaction(signal, &ours, nullptr);
}

}  // namespace

void AddFaultClaimer(FaultClaimer* claimer) {
  if (claimers[0].load() == claimer) return;
  if (claimers[0].load() != nullptr) return claimers[1].store(claimer);
  claimers[0].store(claimer);
  for (const int signal : {SIGSEGV, SIGBUS}) {
    __sigaction(signal, nullptr, &HostAction(signal));
    InstallInFrontOfHost(signal);
  }
}

void Resend(const siginfo_t& info) {
  if (info.si_code == SI_TKILL) {
    Syscall(SYS_rt_tgsigqueueinfo, ProcessId(), ThreadId(), info.si_signo,
            &info);
  } else if (Syscall(SYS_rt_sigqueueinfo, ProcessId(), info.si_signo, &info) !=
             0) {
    // Only the main thread may keep the sender's identity.
    Syscall(SYS_kill, ProcessId(), info.si_signo);
  }
}

}  // namespace heapsift
