// Divides a finding's blocks among their holders, and advises on those.

#ifndef HEAPSIFT_CLI_ANALYSIS_HOLDERS_H_
#define HEAPSIFT_CLI_ANALYSIS_HOLDERS_H_

#include "cli/analysis/findings.h"
#include "cli/model/holders.h"

namespace heapsift::cli {

// These are all empty if its process was not scanned. The largest comes first.

// Each path by itself.
HolderShares EveryHolderOf(const Finding& finding);
// Paths that hold little are joined into the path that they start with.
HolderShares HoldersOf(const Finding& finding);
// The same for what a growing finding gains. A bounded cache has only young
// blocks, and what filled at start-up only old ones, so this takes the blocks
// that remain from the first half of the growth.
HolderShares HoldersOfGrowth(const Capture& capture, const Finding& finding);

// Of all blocks in use, whatever their sites. Empty unless a process that
// matters has sites for few of them.
HolderShares HoldersOfHeap(const Capture& capture);

// Whether most of it may be objects that Python has taken from a free list. The
// stack is then that of an earlier object in the same block.
bool MayBeRecycled(const Finding& finding);

// Empty if no holder stands out.
Facts AdviseOnHolders(const Capture& capture, const Finding& finding);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_HOLDERS_H_
