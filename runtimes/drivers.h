// Where the hooks meet the table of runtimes.

#ifndef HEAPSIFT_RUNTIMES_DRIVERS_H_
#define HEAPSIFT_RUNTIMES_DRIVERS_H_

#include <link.h>

#include <cstddef>

namespace heapsift {

// For interpreters that were loaded at the start.
void FindRuntimesAtStart();
// For those that ran before we were attached. Call under the loader's lock.
void FindRunningRuntimes();

// Call after `caller` has mapped private, anonymous memory. Returns whether
// that is an arena whose blocks are sampled.
bool NoteMappingForRuntimes(const link_map* caller, size_t size);

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_DRIVERS_H_
