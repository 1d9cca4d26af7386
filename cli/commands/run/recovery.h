// Writes the profiles that the processes of a `heapsift run` could not.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_RECOVERY_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_RECOVERY_H_

#include <cstdint>
#include <set>
#include <string>

#include "base/options.h"
#include "cli/launch/child_process.h"

namespace heapsift::cli {

// What the ledgers of a run showed.
struct Leftovers {
  size_t running = 0;
  size_t execs_of_command = 0;  // Programs that its own process replaced.
  // The file names of the recovered profiles of programs that ran to their end.
  std::set<std::string> finished;
};

// Turns each dead ledger of the run into a `recovered` profile, and removes it.
// A process that was not killed gets one only if it was to write an exit
// profile. A ledger that cannot be recovered gets a message, and stays. So does
// one that belongs neither to us nor to the command's user: anyone who has read
// a profile of the run knows its id. The peak gets a profile too if it is the
// story, or with `always_peak`.
Leftovers RecoverProfiles(uint64_t run_id, const ChildResult& command,
                          const Options& options, bool always_peak);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_RECOVERY_H_
