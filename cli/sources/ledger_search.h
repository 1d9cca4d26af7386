// Finds ledgers: running processes' through /proc, and others in a directory.
// Errors are as ledger_file.h describes.

#ifndef HEAPSIFT_CLI_SOURCES_LEDGER_SEARCH_H_
#define HEAPSIFT_CLI_SOURCES_LEDGER_SEARCH_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/sources/ledger_file.h"

namespace heapsift::cli {

struct Running {
  enum State : uint8_t {
    kAbsent,
    kUnprofiled,
    kHidden,    // We may not see its mappings.
    kNoLedger,  // It has the library, though.
    kProfiled,
  };

  State state;
  absl::StatusOr<LedgerFile> ledger;  // Or why not, as a whole sentence.
  std::string path = {};  // Of the ledger, even if it is unreadable.
};

Running InspectProcess(uint64_t pid);

// What keeps a ledger out of `directory`, as the process whose directory in
// /proc is `proc` sees it. Null if nothing shows.
const char* FaultOfDirectory(const std::string& proc,
                             const std::string& directory);

// For a process in the state kNoLedger: the causes that fit it. Slower, since
// it reads the process's environment.
std::string CausesOfNoLedger(pid_t pid);
// The same, as an error.
absl::Status ExplainNoLedger(pid_t pid);

// The process that has `ledger` as its own, in our pid namespace; 0 if none.
pid_t FindProcessOf(const LedgerFile& ledger);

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

// Opens one at a time, since there may be more than we can have descriptors.
using LedgerVisitor = absl::FunctionRef<void(
    const std::string& path, const absl::StatusOr<LedgerFile>& ledger)>;
void ForEachLedgerIn(const std::string& directory, LedgerVisitor visit);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_LEDGER_SEARCH_H_
