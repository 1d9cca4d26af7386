#ifndef HEAPSIFT_PROFILER_LEDGER_LEDGER_CLEANUP_H_
#define HEAPSIFT_PROFILER_LEDGER_LEDGER_CLEANUP_H_

namespace heapsift {

// Bounds what this user's dead processes have left in `directory`. The work is
// bounded too: in a crowded directory a call does one part, and leaves the next
// part to the next process. Needs a roomy stack.
void RemoveSurplusLedgers(const char* directory);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_CLEANUP_H_
