// The life of this process's ledger.

#ifndef HEAPSIFT_PROFILER_PROCESS_LEDGER_H_
#define HEAPSIFT_PROFILER_PROCESS_LEDGER_H_

namespace heapsift {

// Names this process in the records, and mirrors them from now on. With no file
// to be had, it says so and carries on. Only the first call does anything.
void OpenLedger();

// Takes up an interval that `heapsift set` has asked for.
void PollLedger();

// For a clean exit.
void RemoveLedger();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_LEDGER_H_
