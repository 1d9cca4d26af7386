// The one handler of SIGSEGV and SIGBUS, installed only for opt-in features. A
// fault that none of them claims goes to the host as if we were not there.

#ifndef HEAPSIFT_UNWIND_FAULT_HANDLER_H_
#define HEAPSIFT_UNWIND_FAULT_HANDLER_H_

#include <ucontext.h>

#include <csignal>

namespace heapsift {

// Returns true to resume `context`, and false to pass the signal on.
using FaultClaimer = bool(int signal, const siginfo_t& info,
                          ucontext_t& context);

// Installs the handler on first use. Call at start-up, for at most two
// claimers.
void AddFaultClaimer(FaultClaimer* claimer);

// sigaction for SIGSEGV or SIGBUS, as the host is to see it, with our handler
// staying in front. Only after AddFaultClaimer.
void ExchangeHostAction(int signal, const struct sigaction* action,
                        struct sigaction* previous);

// Whether the kernel raised the signal for an instruction; otherwise someone
// sent it.
inline bool IsFault(const siginfo_t& info) { return info.si_code > 0; }

// Sends a signal that we took delivery of once more.
void Resend(const siginfo_t& info);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_FAULT_HANDLER_H_
