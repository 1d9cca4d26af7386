// Adds to a capture who holds the samples of its running processes.

#ifndef HEAPSIFT_CLI_SOURCES_HOLDERS_SOURCE_H_
#define HEAPSIFT_CLI_SOURCES_HOLDERS_SOURCE_H_

#include <cstddef>
#include <cstdint>

#include "cli/holders/scan.h"
#include "cli/model/capture.h"
#include "cli/sources/ledger_file.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

enum class HolderSearch : uint8_t {
  kNever,
  kIfQuick,  // Within the budget that docs/holders.md gives.
  kAlways,   // However long it takes, but never with more memory than is spare.
};

// What the scans of one capture's processes may take together.
class ScanAllowance {
 public:
  explicit ScanAllowance(HolderSearch search);

  // Whether a process with that much memory may still be scanned.
  bool Take(double bytes);
  const ScanBudget& budget() const { return budget_; }
  // Whether it is our own limit on memory that binds, and not the machine's.
  bool has_own_limit() const { return has_own_limit_; }

 private:
  HolderSearch search_;
  ScanBudget budget_;
  bool has_own_limit_ = false;
  double bytes_left_;
};

// Half of what the machine has available, or of what our cgroup has left.
size_t SpareMemory();

// `ledger` and `names` must outlive the result.
ScanTarget ScanTargetOf(const LedgerFile& ledger, pid_t pid, NameCache& names);

// What stands in the way becomes one of the capture's obstacles.
void AddHolders(HolderSearch search, NameCache& names, Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_HOLDERS_SOURCE_H_
