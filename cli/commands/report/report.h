// `heapsift report`: what `why` says, as one web page that needs no network.

#ifndef HEAPSIFT_CLI_COMMANDS_REPORT_REPORT_H_
#define HEAPSIFT_CLI_COMMANDS_REPORT_REPORT_H_

#include <optional>
#include <string>

#include "cli/service/service.h"

namespace heapsift::cli {

// The target may also be a profile.
struct ReportOptions : TargetOptions {
  std::optional<std::string> output;  // A file, a directory or "-".
  std::optional<std::string> base;    // An earlier profile.
};

// Returns the exit status.
int Report(const ReportOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_REPORT_REPORT_H_
