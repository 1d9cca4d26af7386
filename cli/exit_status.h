// How subcommands fail.

#ifndef HEAPSIFT_CLI_EXIT_STATUS_H_
#define HEAPSIFT_CLI_EXIT_STATUS_H_

#include <string>

#include "absl/status/status.h"
#include "cli/text.h"

namespace heapsift::cli {

inline constexpr int kFailure = 1;
// For a wrong command line.
inline constexpr int kUsageError = 2;

// Prints the error, and returns `exit_status`.
inline int Fail(const absl::Status& status, int exit_status = kFailure) {
  PrintMessage(std::string(status.message()));
  return exit_status;
}

inline absl::Status BadValue(const std::string& flag, const std::string& value,
                             const std::string& expected) {
  return absl::InvalidArgumentError("bad value '" + value + "' for " + flag +
                                    ": expected " + expected);
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_EXIT_STATUS_H_
