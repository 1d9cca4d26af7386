// The life of this process's ledger.

#ifndef HEAPSIFT_PROFILER_PROCESS_LEDGER_H_
#define HEAPSIFT_PROFILER_PROCESS_LEDGER_H_

#include <cstdint>

namespace heapsift {

// Names this process in the records, and mirrors them from now on. With no file
// to be had, it says so and carries on. Only the first call does anything.
void EnsureLedger();

// Tries again after a failure that may have passed. `now` is monotonic.
void RetryLedger(int64_t now);

// A child that goes on to be a daemon, or a parent itself, may hold a large
// heap and never take a sample. These give it a ledger at its first allocation
// and at its first fork.
void EnsureLedgerIfDaemon();
void PrepareLedgerForFork();

// For the fork handler in the child.
void LeaveParentsLedger();

// Takes up an interval that `heapsift set` has asked for.
void PollLedger();

// For a clean exit.
void RemoveLedger();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_LEDGER_H_
