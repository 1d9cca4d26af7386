// Tells the arenas of Python's small objects from the memory of malloc, which
// the ledger marks in the same way, and finds the blocks in them.

#ifndef HEAPSIFT_CLI_LAYOUT_PYTHON_ARENAS_H_
#define HEAPSIFT_CLI_LAYOUT_PYTHON_ARENAS_H_

#include <cstdint>
#include <memory>

#include "cli/layout/blocks.h"
#include "cli/layout/pages.h"
#include "cli/model/ranges.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// A larger block always comes from malloc.
inline constexpr uint64_t kLargestPythonObject = 512;
inline constexpr uint64_t kPythonObjectAlignment = 16;

// Those of them that lie in `held`, which is the allocators' memory.
RangeSet FindPythonArenas(const Snapshot& snapshot, const RangeSet& held,
                          HostWords& words);

// The pools in `unknown`, told by their headers. Arenas that are older than the
// ledger have no record there.
RangeSet FindPythonPools(const ProcessImage& image, const LedgerHeader& header,
                         const RangeSet& unknown, HostWords& words);

std::unique_ptr<BlockFinder> PythonPoolFinder(RangeSet arenas);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_PYTHON_ARENAS_H_
