// Looks at other processes through /proc.

#ifndef HEAPSIFT_CLI_LEDGERS_PROC_H_
#define HEAPSIFT_CLI_LEDGERS_PROC_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace heapsift::cli {

// A line of /proc/PID/maps.
struct Mapping {
  // The link that opens the file wherever it is, even if deleted. Following it
  // takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
  std::string Link(const std::string& proc_directory) const;

  uint64_t start = 0;
  uint64_t limit = 0;
  uint64_t offset = 0;
  bool accessible = false;
  bool writable = false;
  bool shared = false;
  bool executable = false;
  dev_t device = 0;
  ino_t inode = 0;
  std::string path;  // Without " (deleted)".
};

std::vector<pid_t> ListProcesses();

// "/proc/PID", or another thread's directory if the main thread has exited.
std::string ProcDirectory(pid_t pid);

enum class MappingScope : uint8_t { kFiles, kAll };

// In the order of their addresses. A zombie counts as no process.
absl::StatusOr<std::vector<Mapping>> ReadMappings(
    pid_t pid, MappingScope scope = MappingScope::kFiles);

bool IsMappedFile(const File& file, const Mapping& mapping);

// The last number on that line of /proc/PID/status. Of "NStgid", it is the pid
// by which the process knows itself.
std::optional<uint64_t> StatusNumber(pid_t pid, const std::string& name);

// The lines of a file that are a name and a number, with or without a colon.
// Those in kB are turned into bytes.
std::map<std::string, uint64_t> ReadKeyedNumbers(const std::string& path);

// NAME=VALUE entries as at its start, unless the process has overwritten them.
std::vector<std::string> FirstEnvironmentOf(const std::string& proc_directory);

// As the kernel has it: untrusted, and at most 15 bytes.
std::string ProgramNameOf(const std::string& proc_directory);

// Since 1970; 0 if unknown.
int64_t StartNanosOf(const std::string& proc_directory);

// Both are 0 if unknown. The second is what the process's time namespace adds
// to the monotonic clock.
uint64_t ResidentBytesOf(const std::string& proc_directory);
int64_t MonotonicOffsetNanos(const std::string& proc_directory);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_PROC_H_
