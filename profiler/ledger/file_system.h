// The room that the ledgers' file system has.

#ifndef HEAPSIFT_PROFILER_LEDGER_FILE_SYSTEM_H_
#define HEAPSIFT_PROFILER_LEDGER_FILE_SYSTEM_H_

#include <cstdint>
#include <optional>

namespace heapsift {

struct FileSystemSpace {
  uint64_t total;  // In bytes; 0 if there is no limit.
  uint64_t free;
};

// Nothing under a filter, or where `path` leads nowhere.
std::optional<FileSystemSpace> SpaceAt(const char* path);

// The total alone. Under a launcher's filter it comes from the list of mounts,
// and where that does not tell, it is that of a container's /dev/shm. It needs
// a roomy stack.
uint64_t SizeOfFileSystemAt(const char* path);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_FILE_SYSTEM_H_
