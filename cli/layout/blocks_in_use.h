// Divides the allocator's resident memory into blocks in use and free memory.

#ifndef HEAPSIFT_CLI_LAYOUT_BLOCKS_IN_USE_H_
#define HEAPSIFT_CLI_LAYOUT_BLOCKS_IN_USE_H_

#include <span>

#include "cli/layout/glibc_walk.h"
#include "cli/layout/pages.h"
#include "cli/model/capture.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Of its samples. A full ledger lacks some, and version 1 has none.
bool HasEveryAddress(const LedgerHeader& header);

struct AllocatorMemory {
  RangeSet of_malloc;
  HeapWalk walk;                    // What was seen of that, chunk by chunk.
  double unused_in_huge_pages = 0;  // Of that too.
  RangeSet python_arenas;
  // Each at the address of the blocks that it stands for.
  std::span<const Snapshot::Sample> samples;
  uint64_t threads = 1;
  const Survey* survey = nullptr;
};

// Adds to `accounts`. A block's header and rounding count as in use.
void DivideAllocatorMemory(const Snapshot& snapshot,
                           const AllocatorMemory& memory,
                           const ResidentPages& pages, Accounts& accounts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_BLOCKS_IN_USE_H_
