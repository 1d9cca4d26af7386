#include "profiler/ledger/file_system.h"

#include <sys/statfs.h>

#include <string_view>

#include "base/file.h"
#include "base/launcher.h"
#include "base/parse.h"
#include "base/system.h"

namespace heapsift {
namespace {

constexpr uint64_t kAssumedSize = 64 << 20;

// Linux gives a tmpfs half of the machine's memory by default.
uint64_t DefaultSizeOfTmpfs() {
  uint64_t memory = 0;
  ForEachLine("/proc/meminfo", [&](std::string_view first_line) {
    TakeUntil(first_line, ':');
    memory = ParseSize(first_line).value_or(0);
    return false;
  });
  return memory != 0 ? memory / 2 : kAssumedSize;
}

// From the end of a line of mountinfo: "- tmpfs shm rw,size=65536k".
uint64_t SizeOfMount(std::string_view line) {
  constexpr std::string_view kOption = ",size=";
  if (line.find(" - tmpfs ") == std::string_view::npos) return kAssumedSize;
  const size_t option = line.rfind(kOption);
  if (option == std::string_view::npos) return DefaultSizeOfTmpfs();
  line.remove_prefix(option + kOption.size());
  return ParseSize(TakeUntil(line, ',')).value_or(kAssumedSize);
}

uint64_t SizeFromMounts(const char* path) {
  struct stat status {};
  uint64_t size = kAssumedSize;
  if (StatPath(path, status)) {
    VisitVirtualMount(status.st_dev,
                      [&](std::string_view line) { size = SizeOfMount(line); });
  }
  return size;
}

}  // namespace

std::optional<FileSystemSpace> SpaceAt(const char* path) {
  struct statfs system {};
  if (HostHasFilter() || MayBeUnderLaunchersFilter() ||
      Syscall(SYS_statfs, path, &system) != 0) {
    return std::nullopt;
  }
  return FileSystemSpace{system.f_blocks * system.f_bsize,
                         system.f_bavail * system.f_bsize};
}

uint64_t SizeOfFileSystemAt(const char* path) {
  const std::optional<FileSystemSpace> space = SpaceAt(path);
  return space ? space->total : SizeFromMounts(path);
}

}  // namespace heapsift
