// Turns what the user typed into processes: a pid, the path of a ledger, or the
// name of a program. Errors are as ledger_file.h describes.

#ifndef HEAPSIFT_CLI_SOURCES_TARGETS_H_
#define HEAPSIFT_CLI_SOURCES_TARGETS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/sources/listing.h"

namespace heapsift::cli {

struct ResolvedName {
  std::string target;
  // For stderr, if the user may have meant another.
  std::string remark = {};
  // For a tree whose first process is dead, and has left no ledger.
  std::optional<ListedProcess> lost_parent = {};
};

// For a program's name, the pid or path of the one live process that has it.
// With `tree`, its descendants may have that name too. If all are dead, it is
// the largest of their last run, or a larger kill. Anything else comes back as
// it is.
absl::StatusOr<ResolvedName> ResolveName(const std::string& target,
                                         const std::string& directory,
                                         bool tree);

// A pid, or the name of one running process, profiled or not.
absl::StatusOr<pid_t> ResolveRunning(const std::string& target);

// Which of a dead parent's children, who all have ledgers, may have been
// serving at its end.
class LastGeneration {
 public:
  LastGeneration(const ListedProcess& parent,
                 std::span<const ListedProcess* const> children);

  bool Has(const ListedProcess& child) const;

 private:
  // In nanoseconds since 1970.
  int64_t last_fork_ = 0;
  int64_t last_seen_;  // Of any of them.
};

// Each comes after its parent. Those of a running process are the running ones,
// profiled or not. A dead one's include those that were killed, and its last
// generation of workers.
std::vector<ListedProcess> DescendantsOf(const ListedProcess& root,
                                         const std::string& directory);

// Those that were killed or crashed and have left a ledger, the latest last.
std::vector<ListedProcess> KilledChildrenOf(const ListedProcess& parent,
                                            const std::string& directory);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_TARGETS_H_
