// Reads memory cgroups, of version 1 or 2.

#ifndef HEAPSIFT_CLI_SYSTEM_CGROUP_H_
#define HEAPSIFT_CLI_SYSTEM_CGROUP_H_

#include <optional>
#include <string>

#include "cli/model/limits.h"

namespace heapsift::cli {

// `membership` is the text of a /proc/PID/cgroup, and `mounts` that of our own
// mountinfo. Empty if the cgroup is not mounted here.
std::optional<CgroupUse> ReadCgroup(const std::string& membership,
                                    const std::string& mounts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_CGROUP_H_
