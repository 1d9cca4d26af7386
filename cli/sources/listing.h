// Lists the processes that have or had heapsift loaded.

#ifndef HEAPSIFT_CLI_SOURCES_LISTING_H_
#define HEAPSIFT_CLI_SOURCES_LISTING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/sources/ledger_file.h"
#include "profiler/format/header.h"

namespace heapsift::cli {

// Plain values, so that a list of thousands holds no descriptor.
struct ListedProcess {
  HeapTotals totals() const { return header ? header->totals : HeapTotals(); }
  bool was_killed() const {
    return !live && !is_copy && header && header->was_killed();
  }

  uint64_t pid = 0;
  // Of a dead process, the profiled one that it was forked from. 0 if unknown.
  uint64_t parent_pid = 0;
  std::string program;  // Plain text.
  bool live = false;
  int64_t start_nanos = 0;
  uint64_t resident_bytes = 0;  // 0 if unknown.
  // Of its ledger, if it has one.
  std::optional<LedgerHeader> header = {};
  std::string path = {};
  uid_t owner = 0;
  // The process still runs, and writes to another file. Then it is not `live`.
  bool is_copy = false;
};

ListedProcess ListingOf(const LedgerFile& ledger);
ListedProcess ListingWithoutLedger(pid_t pid);

// Such as "kill or crash". Empty for a process that runs.
std::string EndedBy(const ListedProcess& process);

struct Listing {
  std::vector<ListedProcess> processes;  // Live ones first, then by pid.
  std::vector<absl::Status> problems;    // Ledgers that could not be read.
};

// Every running process that has the library, wherever its ledger is, and the
// ledgers in `directory`, which is as ledger_search.h describes.
Listing ListProfiled(const std::string& directory);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_LISTING_H_
