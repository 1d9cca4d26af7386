// What a running process's mappings say of heapsift and of its ledger.

#ifndef HEAPSIFT_CLI_LEDGERS_RUNNING_H_
#define HEAPSIFT_CLI_LEDGERS_RUNNING_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/ledgers/proc.h"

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

// For a process in the state kNoLedger: the causes that fit it. Slower, since
// it reads the process's environment.
std::string CausesOfNoLedger(pid_t pid);
// The same, as an error.
absl::Status ExplainNoLedger(pid_t pid);

// The process that has `ledger` as its own, in our pid namespace; 0 if none.
pid_t FindProcessOf(const LedgerFile& ledger);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_RUNNING_H_
