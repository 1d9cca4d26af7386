// Looks for evidence that the kernel killed a dead process for its memory.

#ifndef HEAPSIFT_CLI_SYSTEM_OOM_KILLS_H_
#define HEAPSIFT_CLI_SYSTEM_OOM_KILLS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cli/model/limits.h"
#include "cli/system/cgroup_places.h"
#include "cli/system/oom_log.h"
#include "profiler/format/header.h"

namespace heapsift::cli {

// `cgroup_lines` are from the process's own /proc/self/cgroup, and may be
// empty. An empty result does not show that it died in another way.
std::optional<OomKill> FindOomKill(const LedgerHeader& header,
                                   const std::string& cgroup_lines);

// What the running kernel can tell.
struct OomWitnesses {
  int64_t boot_nanos = 0;  // When the monotonic clock was 0, since 1970.
  // NTP changes the pace of the monotonic clock, and not that of the log's.
  double monotonic_per_log_time = 1;
  uint64_t pid_namespace = 0;  // Ours.
  OomLog log = {};
  MountTable mounts = {};
};

std::optional<OomKill> FindOomKill(const LedgerHeader& header,
                                   const std::string& cgroup_lines,
                                   const OomWitnesses& witnesses);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_OOM_KILLS_H_
