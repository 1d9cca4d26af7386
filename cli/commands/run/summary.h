// The report at the end of `heapsift run`.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_SUMMARY_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_SUMMARY_H_

#include <string>
#include <vector>

#include "cli/commands/run/run_profiles.h"

namespace heapsift::cli {

// Gives the top sites of the process that allocated most, the files written,
// and how to open one with the program `pprof`. `profiles` must not be empty.
std::string FormatSummary(std::vector<ProfileDigest> profiles,
                          const std::string& pprof);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_SUMMARY_H_
