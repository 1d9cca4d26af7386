// The one handler of SIGSEGV and SIGBUS, installed only for opt-in features. A
// fault that none of them claims goes to the host as if we were not there.

#ifndef HEAPSIFT_UNWIND_FAULTS_FAULT_HANDLER_H_
#define HEAPSIFT_UNWIND_FAULTS_FAULT_HANDLER_H_

#include <ucontext.h>

#include <csignal>

namespace heapsift {

// Returns true to resume `context`, and false to pass the signal on.
using FaultClaimer = bool(int signal, const siginfo_t& info,
                          ucontext_t& context);

// Installs the handler on first use. Call at start-up, for at most two
// claimers.
void AddFaultClaimer(FaultClaimer* claimer);

// The first gives SIGSEGV or SIGBUS back to the host's action. The second takes
// whatever the action is now for the host's, and puts our handler in front of
// it.
void StepAside(int signal);
void StepInFront(int signal);

// Whether the kernel raised the signal for an instruction; otherwise someone
// sent it.
inline bool IsFault(const siginfo_t& info) { return info.si_code > 0; }

// Sends a signal that we took delivery of once more.
void Resend(const siginfo_t& info);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_FAULTS_FAULT_HANDLER_H_
