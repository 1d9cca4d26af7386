// `heapsift run`: profiles a command and summarises the result.

#ifndef HEAPSIFT_CLI_RUN_H_
#define HEAPSIFT_CLI_RUN_H_

#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "cli/variable_flags.h"

namespace heapsift::cli {

struct RunOptions {
  struct Setting {
    const VariableFlag* flag;
    std::string value;  // As typed.
  };

  std::vector<Setting> settings;
  std::string allocator = "system";  // As typed.
  std::string pprof = "pprof";       // Only named in the summary, never run.
  std::vector<std::string> command;
};

// Returns the command's status, kUsageError for a bad option, or 125 if
// profiling cannot be set up.
int Run(const RunOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RUN_H_
