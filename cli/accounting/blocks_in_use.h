// Divides the allocator's resident memory into blocks in use and free memory.

#ifndef HEAPSIFT_CLI_ACCOUNTING_BLOCKS_IN_USE_H_
#define HEAPSIFT_CLI_ACCOUNTING_BLOCKS_IN_USE_H_

#include "cli/accounting/accounts.h"
#include "cli/accounting/glibc_heap.h"
#include "cli/accounting/ranges.h"
#include "cli/accounting/resident_pages.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Of its samples. A full ledger lacks some, and version 1 has none.
bool HasEveryAddress(const LedgerHeader& header);

// How many blocks a sample stands for.
inline double BlocksOf(const Snapshot::Sample& sample) {
  return static_cast<double>(sample.weight.objects) / Weight::kOne;
}

// What a sample adds to the variance of a sum, if each of its blocks adds
// `bytes` to that sum.
inline double VarianceOf(const Snapshot::Sample& sample, double bytes) {
  return BlocksOf(sample) * std::max(BlocksOf(sample) - 1, 0.0) * bytes * bytes;
}

// Adds to `accounts`. `held` is the allocator's memory, and `walk` what was
// seen of it chunk by chunk. A block's header and rounding count as in use.
void DivideAllocatorMemory(const Snapshot& snapshot, const RangeSet& held,
                           const HeapWalk& walk, const ResidentPages& pages,
                           Accounts& accounts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_BLOCKS_IN_USE_H_
