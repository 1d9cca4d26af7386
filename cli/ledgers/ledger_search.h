// Finds ledgers: running processes' through /proc, and others in a directory.
// Errors are as ledger_file.h describes.

#ifndef HEAPSIFT_CLI_LEDGERS_LEDGER_SEARCH_H_
#define HEAPSIFT_CLI_LEDGERS_LEDGER_SEARCH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/ledgers/ledger_file.h"

namespace heapsift::cli {

// In the functions below, `directory` is where dead processes' ledgers are. If
// it is empty, that is HEAPSIFT_LEDGER_DIR, or else /dev/shm.

// `target` is a pid if it is all digits, and else a path.
absl::StatusOr<LedgerFile> OpenLedger(const std::string& target,
                                      const std::string& directory);

// The ledger that the process maps, or else one in `directory` that claims
// `pid`. Among one user's, it prefers a live process, then our namespace, then
// the newest, and says so on stderr. It never chooses between users.
absl::StatusOr<LedgerFile> OpenLedgerOfPid(uint64_t pid,
                                           const std::string& directory);

struct LedgerList {
  std::vector<LedgerFile> ledgers;     // Live ones first, then by pid.
  std::vector<absl::Status> problems;  // Those that could not be read.
};

// Every running process's ledger, wherever it is, and those in `directory`.
LedgerList ListLedgers(const std::string& directory);

// The dead ledgers in `directory` that claim to be of one `heapsift run`.
std::vector<LedgerFile> DeadLedgersOfRun(uint64_t run_id,
                                         const std::string& directory);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_LEDGER_SEARCH_H_
