// Finds the profiles that one `heapsift run` wrote, in a directory that may
// hold others.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_RUN_PROFILES_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_RUN_PROFILES_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cli/analysis/sites.h"
#include "cli/profiles/profile_name.h"

namespace heapsift::cli {

// What the summary needs of a profile. A build can write thousands, so the
// profiles themselves are not kept.
struct ProfileDigest {
  std::string path;
  ProfileName name;
  SiteRanking in_use;
  SiteRanking allocated;
};

class RunProfiles {
 public:
  // Construct it before the command starts, so that older files go unread.
  explicit RunProfiles(std::string directory);

  // The value for HEAPSIFT_RUN_ID, which each profile repeats in a comment.
  uint64_t run_id() const { return run_id_; }

  // Reads this run's profiles. One that is unreadable gets a message.
  std::vector<ProfileDigest> Collect() const;

 private:
  std::string directory_;
  uint64_t run_id_;
  std::set<std::string> older_files_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_RUN_PROFILES_H_
