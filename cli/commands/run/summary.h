// The report at the end of `heapsift run`.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_SUMMARY_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_SUMMARY_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/analysis/reading.h"
#include "cli/commands/run/run_profiles.h"

namespace heapsift::cli {

using ProfileOpener =
    absl::FunctionRef<absl::StatusOr<Reading>(const std::string& path)>;

// Puts first the last profile of the process that allocated most.
void RankProfiles(std::vector<ProfileDigest>& profiles);

// Gives the top sites of the first of `profiles`, the files written, and how to
// open one with the program `pprof`. `profiles` must not be empty.
std::string FormatSummary(const std::vector<ProfileDigest>& profiles,
                          ProfileOpener open, const std::string& pprof);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_SUMMARY_H_
