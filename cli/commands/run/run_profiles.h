// Finds the profiles that one `heapsift run` wrote, in a directory that may
// hold others.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_RUN_PROFILES_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_RUN_PROFILES_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cli/names/symbolizer.h"
#include "cli/profiles/profile_name.h"

namespace heapsift::cli {

// What the summary needs of a profile. A build can write thousands, so the
// profiles themselves are not kept.
struct ProfileDigest {
  bool is_final() const {
    return name.reason == "exit" || name.reason == "recovered";
  }

  std::string path;
  ProfileName name;
  double in_use = 0;  // In bytes, as is the next.
  double allocated = 0;
};

class RunProfiles {
 public:
  // Construct it before the command starts, so that older files go unread.
  explicit RunProfiles(std::string directory);

  // The value for HEAPSIFT_RUN_ID, which each profile repeats in a comment.
  uint64_t run_id() const { return run_id_; }

  // Reads this run's profiles. One that is unreadable gets a message.
  std::vector<ProfileDigest> Collect(Symbolizer& symbolizer);
  bool found_unreadable() const { return found_unreadable_; }

 private:
  std::string directory_;
  uint64_t run_id_;
  std::set<std::string> older_files_;
  bool found_unreadable_ = false;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_RUN_PROFILES_H_
