#ifndef HEAPSIFT_CLI_ACCOUNTING_CGROUP_USE_H_
#define HEAPSIFT_CLI_ACCOUNTING_CGROUP_USE_H_

#include <cstdint>
#include <optional>
#include <string>

namespace heapsift::cli {

// Of the memory cgroup that is nearest to its limit, among a process's own and
// those above it. In bytes.
struct CgroupUse {
  std::string path;  // Untrusted.
  uint64_t usage = 0;
  std::optional<uint64_t> limit = {};
  // Page cache, which the kernel takes back before it kills. Not tmpfs.
  uint64_t reclaimable = 0;
  uint64_t shared_memory = 0;
  uint64_t oom_kills = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_CGROUP_USE_H_
