// What bounds the memory of a process, and what the kernel did at that bound.

#ifndef HEAPSIFT_CLI_MODEL_LIMITS_H_
#define HEAPSIFT_CLI_MODEL_LIMITS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace heapsift::cli {

// Of the memory cgroup that is nearest to its limit, among a process's own and
// those above it. In bytes.
struct CgroupUse {
  // What it may still take. It must have a limit.
  uint64_t Room() const {
    return *limit - std::min(*limit, usage - reclaimable);
  }

  std::string path;  // Untrusted.
  uint64_t usage = 0;
  std::optional<uint64_t> limit = {};
  // Whether that is memory.high, past which the kernel throttles and does not
  // kill.
  bool limit_throttles = false;
  // What the kernel takes back before it kills: page cache other than tmpfs,
  // and its own caches of names and inodes.
  uint64_t reclaimable = 0;
  uint64_t shared_memory = 0;
  uint64_t oom_kills = 0;
};

// What shows that the kernel killed a dead process for its memory.
struct OomKill {
  enum Witness : uint8_t {
    kKernelLog,    // It names the process.
    kCgroupCount,  // Its cgroup has had a kill since, perhaps of another.
  };

  Witness witness = kKernelLog;
  // Only the log has these.
  bool by_cgroup = true;  // Else the whole machine had run out.
  std::optional<uint64_t> limit = {};
  std::optional<uint64_t> resident = {};
  // Roughly, since the log has a clock of its own. Never before the last time
  // in the ledger.
  std::optional<int64_t> monotonic_nanos = {};
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_LIMITS_H_
