// Gathers the profiles of one `heapsift run`, from a directory that may hold
// others, and writes those that its processes could not.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_PROFILES_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_PROFILES_H_

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/options.h"
#include "cli/launch/child_process.h"
#include "cli/sources/profile_capture.h"

namespace heapsift::cli {

// Turns each dead ledger of the run into a `recovered` profile, and removes it.
// A process that was not killed gets one only if it was to write an exit
// profile. A ledger that cannot be recovered gets a message, and stays. So does
// one that belongs neither to us nor to the command's user: anyone who has read
// a profile of the run knows its id. The peak gets a profile too if it is the
// story, or with `always_peak`.
void RecoverProfiles(uint64_t run_id, const ChildResult& command,
                     const Options& options, bool always_peak);

class RunProfiles {
 public:
  // Construct it before the command starts, so that older files go unread.
  explicit RunProfiles(std::string directory);

  // The value for HEAPSIFT_RUN_ID, which each profile has among its facts.
  uint64_t run_id() const { return run_id_; }

  // This run's profiles, first the last one of the process that allocated most.
  // One that is unreadable gets a message.
  std::vector<ProfileDigest> Collect();

 private:
  std::string directory_;
  uint64_t run_id_;
  std::set<std::string> older_files_;
};

// Stores in a profile the lines that were found for it, since the next build
// may replace the binary before the two are compared.
void KeepLines(const std::string& path, const Capture& named);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_PROFILES_H_
