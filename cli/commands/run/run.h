// `heapsift run`: profiles a command and summarises the result.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_RUN_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_RUN_H_

#include <string>

#include "cli/launch/launch_options.h"

namespace heapsift::cli {

struct RunOptions : LaunchOptions {
  std::string pprof = "pprof";  // Only named in the summary, never run.
};

// Returns the command's status, kUsageError for a bad option, or 125 if
// profiling cannot be set up.
int Run(const RunOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_RUN_H_
