// Writes the profiles that the processes of a `heapsift run` could not.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_RECOVERY_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_RECOVERY_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace heapsift::cli {

// Turns each dead ledger of the run into a `recovered` profile in `output`, and
// removes it. One that cannot be recovered gets a message, and stays. So
// does one that belongs neither to us nor to `command_user`: anyone who has
// read a profile of the run knows its id.
void RecoverProfiles(uint64_t run_id, uid_t command_user,
                     const std::string& ledger_directory,
                     const std::string& output);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_RECOVERY_H_
