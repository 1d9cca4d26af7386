// Reads what the kernel's log says of OOM kills, in the words of Linux 3.10 and
// later.

#ifndef HEAPSIFT_CLI_SYSTEM_OOM_LOG_H_
#define HEAPSIFT_CLI_SYSTEM_OOM_LOG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace heapsift::cli {

// Sizes are in bytes, and times on the log's own clock.
struct LoggedKill {
  int64_t nanos = 0;
  uint64_t pid = 0;  // In the first pid namespace.
  std::string name;  // Untrusted, and at most 15 bytes.
  uint64_t resident = 0;
  bool by_cgroup = false;

  // The rest is from the report before the kill, which the kernel leaves out
  // when there are many.
  std::optional<uint64_t> limit;
  std::string cgroup;  // From the root of the first cgroup namespace.
  // Whether it died with all of `cgroup`, and so may have been further down.
  bool with_group = false;
  // The RSS of each other process of that name that the kernel looked at.
  std::vector<uint64_t> namesakes;
};

struct OomLog {
  std::vector<LoggedKill> kills;
  // The log has lost nothing since then. Empty if it has no record.
  std::optional<int64_t> whole_since_nanos;
};

// `records` are as /dev/kmsg gives them.
OomLog ParseOomLog(absl::string_view records, uint64_t page_size);

// All that /dev/kmsg has now, without waiting. Empty if it cannot be read.
std::string ReadKernelLog();

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_OOM_LOG_H_
