// Sorts the blocks of a process that waits at its exit, as valgrind does: any
// aligned word that points into a block reaches it, whatever its type.
//
// The frames of exit() lie over those of main or its callees, and their unused
// slots still have what was there. So they are unwound, and only the registers
// that they have saved count.

#ifndef HEAPSIFT_CLI_HOLDERS_EXIT_SCAN_H_
#define HEAPSIFT_CLI_HOLDERS_EXIT_SCAN_H_

#include <cstdint>
#include <map>
#include <set>

#include "absl/status/statusor.h"
#include "cli/holders/scan.h"

namespace heapsift::cli {

// A site's blocks, without those that a child has inherited.
struct SiteAtExit {
  Amount in_use;    // Less what only the C and C++ libraries point to.
  Amount direct;    // Lost, and no other lost block leads to them.
  Amount indirect;  // Lost with those.
};
using SitesAtExit = std::map<uint64_t, SiteAtExit>;  // By id.

struct ExitScan {
  const ScanTarget& target;
  const ScanBudget& budget;
  uint64_t registers = 0;  // Where the waiting thread has stored its own.
  // What the blocks of these sites point to is not lost.
  std::set<uint64_t> suppressed_sites = {};
};

// Unavailable if some of its memory cannot be read.
absl::StatusOr<SitesAtExit> ScanAtExit(const ExitScan& scan);

// Whether the process has recorded every block.
bool HasEveryBlock(const LedgerHeader& header);

// Whether libc, the loader, the C++ library or the allocator itself asked for
// it.
bool IsAllocatedByRuntime(const Snapshot& snapshot, const Snapshot::Site& site);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_EXIT_SCAN_H_
