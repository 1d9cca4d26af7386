// Looks at other processes through /proc. Each file has one parser, which takes
// its text.

#ifndef HEAPSIFT_CLI_SYSTEM_PROC_H_
#define HEAPSIFT_CLI_SYSTEM_PROC_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/file.h"
#include "cli/model/memory.h"

namespace heapsift::cli {

// /proc/PID/maps, in the order of addresses. It may change between two reads,
// so an area is cut where it overlaps the one before.
std::vector<Area> ParseMaps(absl::string_view text);

// The devices in /proc/PID/mountinfo whose files have no disk behind them.
std::set<uint64_t> ParseDevicesInMemory(absl::string_view text);

// The lines of status, meminfo or memory.stat that are a name and numbers. It
// takes the last number of each, and turns kB into bytes. So "NStgid" is the
// pid by which a process knows itself.
using KeyedNumbers = std::map<std::string, uint64_t>;
KeyedNumbers ParseKeyedNumbers(absl::string_view text);

// The words of /proc/PID/stat after the name, or all those of statm or
// timens_offsets. One that is no number is 0.
std::vector<int64_t> ParseNumbers(absl::string_view text);

// Empty if the file cannot be read.
KeyedNumbers ReadKeyedNumbers(const std::string& path);
std::optional<uint64_t> StatusNumber(pid_t pid, const std::string& name);

std::vector<pid_t> ListProcesses();

// "/proc/PID", or another thread's directory if the main thread has exited.
std::string ProcDirectory(pid_t pid);
std::string TaskDirectory(pid_t pid, pid_t thread);

// A zombie counts as no process.
absl::StatusOr<std::vector<Area>> ReadAreas(pid_t pid);

// The link that opens an area's file wherever it is, even if deleted. Following
// it takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
std::string LinkTo(const Area& area, const std::string& proc_directory);

bool IsMappedFile(const File& file, const Area& area);

// Whether a name in /proc is that of the memfd in which `attach` puts the
// library.
bool IsAttachedFile(const std::string& name);

// The file names in the loader's list, which is the order in which it looks for
// a symbol. Empty for a static program, or if its memory is closed to us.
std::vector<std::string> LibrariesInOrder(const std::string& proc_directory);

// An entry of its auxiliary vector.
std::optional<uint64_t> AuxiliaryValueOf(const std::string& proc_directory,
                                         uint64_t type);

// NAME=VALUE entries as at its start, unless the process has overwritten them.
std::vector<std::string> FirstEnvironmentOf(const std::string& proc_directory);

// As the kernel has it: untrusted, and at most 15 bytes.
std::string ProgramNameOf(const std::string& proc_directory);

// The rest give 0 for what is unknown. This is since 1970.
int64_t StartNanosOf(const std::string& proc_directory);
// Since the boot, and the same at every reading.
uint64_t StartTicksOf(pid_t pid);

struct Residence {
  uint64_t bytes = 0;
  uint64_t in_files = 0;  // With shared memory.
};
Residence ResidenceOf(const std::string& proc_directory);

// What the process's time namespace adds to the monotonic clock.
int64_t MonotonicOffsetNanos(const std::string& proc_directory);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_PROC_H_
