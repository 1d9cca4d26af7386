// Reads memory cgroups, of version 1 or 2.

#ifndef HEAPSIFT_CLI_SYSTEM_CGROUP_H_
#define HEAPSIFT_CLI_SYSTEM_CGROUP_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/model/limits.h"
#include "cli/system/cgroup_places.h"

namespace heapsift::cli {

// Fails with NotFound if the process is in no memory cgroup, and with
// Unavailable if it is in one that cannot be reached from here.
absl::StatusOr<CgroupUse> ReadCgroupOf(pid_t pid);

// The same, from the text of its /proc/PID/cgroup and the first of `tables`
// that shows the cgroup.
absl::StatusOr<CgroupUse> ReadCgroupIn(const std::string& membership,
                                       const std::vector<MountTable>& tables,
                                       pid_t pid);

struct CgroupKills {
  uint64_t count = 0;  // Of the cgroup itself, whichever is the tightest.
  std::set<uint64_t> limits;  // Of every kind, on it and on those above it.
};

// Empty if the cgroup is gone or out of reach, or if the kernel does not count.
std::optional<CgroupKills> ReadCgroupKills(const CgroupName& name,
                                           const MountTable& mounts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_CGROUP_H_
