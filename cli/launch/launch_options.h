// How to profile a command: what `run` and `check` both take.

#ifndef HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_
#define HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/options.h"
#include "cli/launch/allocator.h"
#include "cli/system/programs.h"
#include "cli/usage/flag.h"

namespace heapsift::cli {

struct LaunchOptions {
  struct Setting {
    const usage::Flag* flag;
    std::string value;  // As typed.
  };

  std::vector<Setting> settings;
  std::string allocator;  // As typed.
  std::vector<std::string> command;
};

struct ResolvedOptions {
  // What the library will make of our environment and the flags together. Its
  // directories are absolute, unless the working directory cannot be found.
  Options library;
  Allocator allocator;
  // The variables that the flags stand for.
  Variables flag_variables;
};

// The library reports a bad variable itself, so whoever goes on to start it
// with this environment ignores one.
enum class BadVariables { kIgnore, kReport };

// A bad flag is an error. A bad variable is not: it counts as unset.
absl::StatusOr<ResolvedOptions> ResolveOptions(const LaunchOptions& launch,
                                               BadVariables bad_variables);

// Whether the library would stand down in any command that we start, and why.
bool EnvironmentIsConfined();
inline constexpr char kConfinedObstacle[] =
    "HEAPSIFT_CONFINED=1 is set, so nothing started from here is profiled. "
    "heapsift sets it under a seccomp filter that could kill a process for the "
    "profiler's system calls. Start the program outside that filter.";

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_
