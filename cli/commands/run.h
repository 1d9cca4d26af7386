// `heapsift run`: profiles a command and summarises the result.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_H_

#include <optional>
#include <string>

#include "cli/gate/gate_options.h"
#include "cli/launch/launch_options.h"

namespace heapsift::cli {

struct RunOptions : LaunchOptions {
  std::string pprof;  // Only named in the summary, never run.
  GateOptions gate;
  std::optional<std::string> json;  // A file.
};

// Returns the command's status, kUsageError for a bad option, or 125 if
// profiling cannot be set up. If the command succeeds, a gate can still make it
// kGateFailure, or 125 if it had nothing to judge.
int Run(const RunOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_H_
