// Turns the regions in a ledger into those that can still exist.

#ifndef HEAPSIFT_CLI_LAYOUT_REGIONS_H_
#define HEAPSIFT_CLI_LAYOUT_REGIONS_H_

#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Afterwards no two mappings overlap, no two threads share an address, each
// thread has a size and its kDetached flag, and the newest region comes first.
void ResolveRegions(Snapshot& snapshot);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_REGIONS_H_
