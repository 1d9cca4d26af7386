// Bounds what this user's dead processes have left in a directory. The work is
// bounded too: in a crowd a call does one part, and leaves the next part to the
// next process. It needs a roomy stack.

#ifndef HEAPSIFT_PROFILER_LEDGER_LEDGER_CLEANUP_H_
#define HEAPSIFT_PROFILER_LEDGER_LEDGER_CLEANUP_H_

#include <cstddef>

namespace heapsift {

// One call looks at no more than this many ledgers that are in use.
inline constexpr size_t kLiveLedgersInACrowd = 16;

// Lists the directory. Returns whether it is too crowded to be seen at once.
bool RemoveSurplusLedgers(const char* directory);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_CLEANUP_H_
