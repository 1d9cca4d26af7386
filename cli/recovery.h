// Writes the profiles that the processes of a `heapsift run` could not.

#ifndef HEAPSIFT_CLI_RECOVERY_H_
#define HEAPSIFT_CLI_RECOVERY_H_

#include <cstdint>
#include <string>

namespace heapsift::cli {

// Turns each dead ledger of the run into a `recovered` profile in `output`, and
// removes it. One that cannot be recovered gets a message, and stays.
void RecoverProfiles(uint64_t run_id, const std::string& ledger_directory,
                     const std::string& output);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RECOVERY_H_
