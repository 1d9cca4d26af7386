// Clean-up for processes that must not list a directory, because a launcher's
// filter might kill them for it.
//
// They enter their ledgers in a file that each user has in that directory, and
// look only at those. It is an array of words, which they map and change by
// compare-and-swap, so none waits for another and a kill leaves it whole. Like
// the bookmark it is only a hint of where to look, and may hold anything.

#ifndef HEAPSIFT_PROFILER_LEDGER_ROSTER_H_
#define HEAPSIFT_PROFILER_LEDGER_ROSTER_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace heapsift {

// Enters the ledger with `new_id`, unless that is 0, and then does as
// RemoveSurplusLedgers for those on the roster. Returns how many of them may be
// in use. It needs a roomy stack.
size_t CleanUpByRoster(const char* directory, uid_t user, uint64_t new_id);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_ROSTER_H_
