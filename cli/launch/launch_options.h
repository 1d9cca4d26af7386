// How to profile a command: what `run` and `check` both take.

#ifndef HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_
#define HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/options.h"
#include "cli/launch/variable_flags.h"

namespace heapsift::cli {

struct LaunchOptions {
  struct Setting {
    const VariableFlag* flag;
    std::string value;  // As typed.
  };

  std::vector<Setting> settings;
  std::string allocator = "system";  // As typed.
  std::vector<std::string> command;
};

// What the library will make of our variables and the flags together. A bad
// flag is an error.
absl::StatusOr<Options> ResolveOptions(const LaunchOptions& launch);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_
