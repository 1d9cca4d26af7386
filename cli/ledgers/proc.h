// Looks at other processes through /proc, and opens the files that they name.

#ifndef HEAPSIFT_CLI_LEDGERS_PROC_H_
#define HEAPSIFT_CLI_LEDGERS_PROC_H_

#include <fcntl.h>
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

// Opens `path` for reading, having first made sure that it is no FIFO or
// device. `flags` may be O_NOFOLLOW.
absl::StatusOr<File> OpenRegularFile(const std::string& path, int flags);

// A path to the same file, whatever has become of its name. It needs /proc.
std::string DescriptorPath(const File& file);

// Opens the same file again, by that path.
File Reopen(const File& file, int flags);

// "ACTION: the text of `error`", with a code to match.
absl::Status SystemError(const std::string& action, int error);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_PROC_H_
