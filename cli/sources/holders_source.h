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

// Half of what the machine has available, or of what our cgroup has left.
size_t SpareMemory();

// `ledger` and `names` must outlive the result.
ScanTarget ScanTargetOf(const LedgerFile& ledger, pid_t pid, NameCache& names);

// What stands in the way becomes one of the capture's obstacles.
void AddHolders(HolderSearch search, NameCache& names, Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_HOLDERS_SOURCE_H_
