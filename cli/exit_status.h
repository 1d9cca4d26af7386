// How subcommands fail.

#ifndef HEAPSIFT_CLI_EXIT_STATUS_H_
#define HEAPSIFT_CLI_EXIT_STATUS_H_

#include <cstdio>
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

// Writes all of `text`, which is a command's result.
inline absl::Status PrintResult(const std::string& text) {
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0
             ? absl::OkStatus()
             : absl::DataLossError("cannot write to standard output");
}

inline absl::Status BadValue(const std::string& flag, const std::string& value,
                             const std::string& expected) {
  return absl::InvalidArgumentError("bad value '" + value + "' for " + flag +
                                    ": expected " + expected);
}

// Taken literally, the path would make a directory named ~.
inline absl::Status UnexpandedTilde(const std::string& flag,
                                    const std::string& path) {
  return absl::InvalidArgumentError(
      "bad value '" + path + "' for " + flag +
      ": the shell did not expand the ~; write the home directory out, or put "
      "./ in front if the name really starts with ~");
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_EXIT_STATUS_H_
