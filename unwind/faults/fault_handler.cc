#include "unwind/faults/fault_handler.h"

#include <atomic>
#include <initializer_list>

#include "base/signal_action.h"
#include "base/sparse.h"
#include "base/system.h"

namespace heapsift {
namespace {

constinit std::atomic<FaultClaimer*> claimers[2] = {};

// What the host believes a signal's action to be. A new one is written beside
// the old, which a handler on another thread may be reading.
class HostAction {
 public:
  struct sigaction Get() const {
    return versions_[current_.load()];
  }
  void Set(const struct sigaction& action) {
    const size_t fresh = (count_.fetch_add(1) + 1) % kVersions;
    versions_[fresh] = action;
    current_.store(fresh);
  }

 private:
  static constexpr size_t kVersions = 4;

  struct sigaction versions_[kVersions] = {};
  std::atomic<size_t> count_ = 0;
  std::atomic<size_t> current_ = 0;
};

HEAPSIFT_SPARSE constinit HostAction host_actions[2];

HostAction& HostActionOf(int signal) {
  return host_actions[signal == SIGSEGV ? 0 : 1];
}

void PassToHost(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = HostActionOf(signal).Get();
  if (HasHandler(action)) {
    if ((action.sa_flags & SA_RESETHAND) != 0) {
      HostActionOf(signal).Set({});
    }
    // The kernel passes all three arguments to either kind of handler.
    return action.sa_sigaction(signal, info, context);
  }
  if (action.sa_handler == SIG_IGN && !IsFault(*info)) return;
  // The default action, with the original cause and registers in the core dump.
  const struct sigaction fatal = {};
  LibcSigaction(signal, &fatal, nullptr);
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

struct sigaction CurrentAction(int signal) {
  struct sigaction action {};
  LibcSigaction(signal, nullptr, &action);
  return action;
}

// With the host's mask and flags, so that the kernel sets up the stack and the
// mask that the host's handler expects.
void InstallInFrontOf(int signal, const struct sigaction& host_action) {
  HostActionOf(signal).Set(host_action);
  struct sigaction ours = host_action;
  if (!HasHandler(ours)) ours.sa_flags = SA_ONSTACK | SA_RESTART;
  ours.sa_flags =
      static_cast<int>((ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
  ours.sa_sigaction = HandleFault;
  LibcSigaction(signal, &ours, nullptr);
}

}  // namespace

void AddFaultClaimer(FaultClaimer* claimer) {
  if (claimers[0].load() == claimer) return;
  if (claimers[0].load() != nullptr) return claimers[1].store(claimer);
  claimers[0].store(claimer);
  for (const int signal : {SIGSEGV, SIGBUS}) StepInFront(signal);
}

void StepAside(int signal) {
  if (CurrentAction(signal).sa_sigaction != HandleFault) return;
  const struct sigaction host_action = HostActionOf(signal).Get();
  LibcSigaction(signal, &host_action, nullptr);
}

void StepInFront(int signal) {
  const struct sigaction current = CurrentAction(signal);
  if (current.sa_sigaction != HandleFault) InstallInFrontOf(signal, current);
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
