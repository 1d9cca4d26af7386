// Looks at other processes through /proc.

#ifndef HEAPSIFT_CLI_LEDGERS_PROC_H_
#define HEAPSIFT_CLI_LEDGERS_PROC_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace heapsift::cli {

// One file's line of /proc/PID/maps.
struct Mapping {
  // The link that opens the file wherever it is, even if deleted. Following it
  // takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
  std::string Link(const std::string& proc_directory) const;

  uint64_t start = 0;
  uint64_t limit = 0;
  bool shared_writable = false;
  dev_t device = 0;
  ino_t inode = 0;
  std::string path;  // Without " (deleted)".
};

std::vector<pid_t> ListProcesses();

// "/proc/PID", or another thread's directory if the main thread has exited.
std::string ProcDirectory(pid_t pid);

// In the order of their addresses. A zombie counts as no process.
absl::StatusOr<std::vector<Mapping>> ReadMappings(pid_t pid);

bool IsMappedFile(const File& file, const Mapping& mapping);

// Both are 0 if unknown. The second is what the process's time namespace adds
// to the monotonic clock.
uint64_t ResidentBytesOf(const std::string& proc_directory);
int64_t MonotonicOffsetNanos(const std::string& proc_directory);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_PROC_H_
