// `heapsift top`: a process's largest and fastest-growing allocation sites.

#ifndef HEAPSIFT_CLI_COMMANDS_TOP_TOP_H_
#define HEAPSIFT_CLI_COMMANDS_TOP_TOP_H_

#include <string>

#include "cli/service/service.h"

namespace heapsift::cli {

struct TopOptions : TargetOptions {
  // --interval DURATION: between refreshes, or before a single report.
  std::string interval = "2s";
  // -n, --sites N: in each list. Empty fills the terminal, or else means 10.
  std::string sites;
  bool json = false;
};

// Refreshes on a terminal, and prints once otherwise. Returns the exit status.
int Top(const TopOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_TOP_TOP_H_
