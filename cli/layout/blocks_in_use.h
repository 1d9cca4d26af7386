// Divides the allocator's resident memory into blocks in use and free memory.

#ifndef HEAPSIFT_CLI_LAYOUT_BLOCKS_IN_USE_H_
#define HEAPSIFT_CLI_LAYOUT_BLOCKS_IN_USE_H_

#include "cli/layout/glibc_heap.h"
#include "cli/layout/pages.h"
#include "cli/model/memory.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Of its samples. A full ledger lacks some, and version 1 has none.
bool HasEveryAddress(const LedgerHeader& header);

// Adds to `accounts`. `held` is the allocator's memory, and `walk` what was
// seen of it chunk by chunk. A block's header and rounding count as in use.
void DivideAllocatorMemory(const Snapshot& snapshot, const RangeSet& held,
                           const HeapWalk& walk, const ResidentPages& pages,
                           Accounts& accounts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_BLOCKS_IN_USE_H_
