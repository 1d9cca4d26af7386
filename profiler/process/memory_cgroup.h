// The cgroup that bounds this process's memory, in version 1 or 2.

#ifndef HEAPSIFT_PROFILER_PROCESS_MEMORY_CGROUP_H_
#define HEAPSIFT_PROFILER_PROCESS_MEMORY_CGROUP_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace heapsift {

struct MemoryCgroup {
  // The lines of /proc/self/cgroup that concern memory.
  TextBuffer<4096> lines;
  // The least of its own and those of the ancestors that it can see; 0 if none.
  uint64_t limit = 0;
  std::optional<uint64_t> oom_kills;
};

// `root` precedes each path, and is empty but in tests. Only /sys/fs/cgroup is
// tried, since the list of mounts has no bound. Returns 0, or an errno value if
// the answer may be incomplete. It needs a roomy stack.
int ReadMemoryCgroup(std::string_view root, MemoryCgroup& cgroup);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_MEMORY_CGROUP_H_
