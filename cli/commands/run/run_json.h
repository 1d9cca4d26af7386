// What `heapsift run --json` writes.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_RUN_JSON_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_RUN_JSON_H_

#include <string>
#include <vector>

#include "cli/commands/run/gate.h"
#include "cli/commands/run/run_profiles.h"
#include "cli/commands/run/summary.h"
#include "cli/launch/child_process.h"

namespace heapsift::cli {

// `profiles` are ranked. `gate` is null if none was set.
std::string RunAsJson(int status, const ChildResult& child,
                      const std::vector<ProfileDigest>& profiles,
                      ProfileOpener open, const GateResult* gate);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_RUN_JSON_H_
