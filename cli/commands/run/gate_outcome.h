// What a gate needs of a run, and what status it gives that run.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_GATE_OUTCOME_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_GATE_OUTCOME_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands/run/gate.h"
#include "cli/commands/run/recovery.h"
#include "cli/launch/child_process.h"
#include "cli/launch/launch_options.h"

namespace heapsift::cli {

// As env and timeout use it: the wrapper failed, not the command.
inline constexpr int kSetupError = 125;

// As ResolveOptions. A gate measures exactly, unless an interval is given.
absl::StatusOr<ResolvedOptions> ResolveFor(const Gate& gate,
                                           const LaunchOptions& options);

struct Coverage {
  const Options& options;
  const ChildResult& child;
  const std::vector<ProfileDigest>& profiles;
  Leftovers leftovers;
  bool kept_files = true;  // Its profiles could be written and read.
  bool had_obstacle = false;
};

// Adds to `result` what went unmeasured, prints it, and returns the status.
int ConcludeGate(const Coverage& coverage, GateResult& result);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_GATE_OUTCOME_H_
