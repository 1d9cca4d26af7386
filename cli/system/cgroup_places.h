// Finds the directories of a memory cgroup, and of those above it.

#ifndef HEAPSIFT_CLI_SYSTEM_CGROUP_PLACES_H_
#define HEAPSIFT_CLI_SYSTEM_CGROUP_PLACES_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace heapsift::cli {

struct CgroupName {
  int version = 0;
  // From the root of the reader's cgroup namespace, so it may begin with "/..".
  std::string path;
};

// The memory cgroup in the text of a /proc/PID/cgroup.
std::optional<CgroupName> ParseMemoryCgroup(absl::string_view membership);

struct MountTable {
  std::string text;       // Of a mountinfo.
  std::string root = {};  // Leads to the root of the process whose it is.
};

struct CgroupPlace {
  std::string path;  // As in CgroupName.
  std::string directory;

  // Empty if it is missing or no regular file: another process's mounts may
  // hold anything.
  std::string Read(const std::string& file) const;
};

// The cgroup and then those above it, from the mount that shows most of them.
// Empty if none shows it. Where a namespace hides a part of its path, it is
// found by a process that it holds, if `member` is not 0.
std::vector<CgroupPlace> FindCgroupPlaces(const CgroupName& name,
                                          const MountTable& mounts,
                                          pid_t member);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_CGROUP_PLACES_H_
