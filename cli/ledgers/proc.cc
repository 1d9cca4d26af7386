#include "cli/ledgers/proc.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/system.h"
#include "cli/ledgers/files.h"

namespace heapsift::cli {
namespace {

std::vector<pid_t> NumberedEntries(const std::string& directory) {
  std::vector<pid_t> numbers;
  ForEachName(directory.c_str(), [&](std::string_view name) {
    pid_t number = 0;
    if (absl::SimpleAtoi(std::string(name), &number)) numbers.push_back(number);
  });
  return numbers;
}

Mapping ParseMapping(const std::string& line) {
  Mapping mapping;
  std::istringstream fields(line);
  std::string permissions;
  std::string path;
  unsigned major_number = 0;
  unsigned minor_number = 0;
  char separator = 0;
  fields >> std::hex >> mapping.start >> separator >> mapping.limit >>
      permissions >> mapping.offset >> major_number >> separator >>
      minor_number >> std::dec >> mapping.inode >> std::ws;
  std::getline(fields, path);
  mapping.accessible = !permissions.starts_with("---");
  mapping.writable = permissions.starts_with("rw");
  mapping.shared = permissions.ends_with('s');
  mapping.executable = permissions.find('x') != std::string::npos;
  mapping.device = makedev(major_number, minor_number);
  mapping.path = std::string(absl::StripSuffix(path, " (deleted)"));
  return mapping;
}

absl::StatusOr<std::vector<Mapping>> ReadMappingsIn(
    const std::string& proc_directory, MappingScope scope) {
  std::ifstream maps(proc_directory + "/maps");
  if (!maps) {
    return SystemError("cannot read " + proc_directory + "/maps", errno);
  }
  std::vector<Mapping> mappings;
  for (std::string line; std::getline(maps, line);) {
    if (scope == MappingScope::kAll || line.find('/') != std::string::npos) {
      mappings.push_back(ParseMapping(line));
    }
  }
  return mappings;
}

// On btrfs and overlayfs, stat and /proc disagree about a file's device. So ask
// /proc about both files.
bool AppearsInProcAs(const File& file, const Mapping& mapping) {
  void* page = mmap(nullptr, kPageSize, PROT_NONE, MAP_SHARED, file.fd(), 0);
  if (page == MAP_FAILED) return false;
  const std::vector<Mapping> own =
      ReadMappingsIn("/proc/self", MappingScope::kFiles)
          .value_or(std::vector<Mapping>());
  munmap(page, kPageSize);
  return std::any_of(own.begin(), own.end(), [&](const Mapping& ours) {
    return ours.start == reinterpret_cast<uintptr_t>(page) &&
           ours.device == mapping.device && ours.inode == mapping.inode;
  });
}

}  // namespace

std::string Mapping::Link(const std::string& proc_directory) const {
  return absl::StrFormat("%s/map_files/%x-%x", proc_directory, start, limit);
}

std::vector<pid_t> ListProcesses() { return NumberedEntries("/proc"); }

std::string ProcDirectory(pid_t pid) {
  const auto has_exited = [](const std::string& directory) {
    return access((directory + "/root").c_str(), F_OK) != 0 && errno == ENOENT;
  };
  std::string directory = absl::StrCat("/proc/", pid);
  if (!has_exited(directory)) return directory;
  for (const pid_t thread : NumberedEntries(directory + "/task")) {
    std::string other = absl::StrCat("/proc/", thread);
    if (!has_exited(other)) return other;
  }
  return directory;
}

absl::StatusOr<std::vector<Mapping>> ReadMappings(pid_t pid,
                                                  MappingScope scope) {
  absl::StatusOr<std::vector<Mapping>> mappings =
      ReadMappingsIn(ProcDirectory(pid), scope);
  if (mappings.ok() && mappings->empty()) {
    return absl::NotFoundError("no such process");
  }
  return mappings;
}

bool IsMappedFile(const File& file, const Mapping& mapping) {
  struct stat status {};
  return file.Stat(status) &&
         ((status.st_dev == mapping.device && status.st_ino == mapping.inode) ||
          AppearsInProcAs(file, mapping));
}

std::optional<uint64_t> StatusNumber(pid_t pid, const std::string& name) {
  std::ifstream status(absl::StrCat("/proc/", pid, "/status"));
  const std::string start = name + ":";
  for (std::string line; std::getline(status, line);) {
    uint64_t number = 0;
    if (line.starts_with(start) &&
        absl::SimpleAtoi(line.substr(line.rfind('\t') + 1), &number)) {
      return number;
    }
  }
  return std::nullopt;
}

std::map<std::string, uint64_t> ReadKeyedNumbers(const std::string& path) {
  std::map<std::string, uint64_t> numbers;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string name;
    uint64_t number = 0;
    if (!(std::istringstream(line) >> name >> number)) continue;
    numbers[std::string(absl::StripSuffix(name, ":"))] =
        line.ends_with(" kB") ? number << 10 : number;
  }
  return numbers;
}

std::vector<std::string> FirstEnvironmentOf(const std::string& proc_directory) {
  std::ifstream file(proc_directory + "/environ");
  std::vector<std::string> entries;
  for (std::string entry; std::getline(file, entry, '\0');) {
    entries.push_back(entry);
  }
  return entries;
}

std::string ProgramNameOf(const std::string& proc_directory) {
  std::string name;
  std::getline(std::ifstream(proc_directory + "/comm"), name);
  return name;
}

int64_t StartNanosOf(const std::string& proc_directory) {
  std::string text;
  std::getline(std::ifstream(proc_directory + "/stat"), text, '\0');
  // The second field is the name, which may hold anything.
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  constexpr int kStartField = 22;
  std::string skipped;
  for (int field = 3; field < kStartField; ++field) fields >> skipped;
  int64_t ticks = 0;
  if (!(fields >> ticks)) return 0;
  return ClockNanos(CLOCK_REALTIME) - ClockNanos(CLOCK_BOOTTIME) +
         ticks * (kNanosPerSecond / sysconf(_SC_CLK_TCK));
}

uint64_t ResidentBytesOf(const std::string& proc_directory) {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream(proc_directory + "/statm") >> mapped_pages >> resident_pages;
  return resident_pages * RealPageSize();
}

int64_t MonotonicOffsetNanos(const std::string& proc_directory) {
  std::string clock;
  int64_t seconds = 0;
  int64_t nanos = 0;
  std::ifstream(proc_directory + "/timens_offsets") >> clock >> seconds >>
      nanos;
  return seconds * kNanosPerSecond + nanos;
}

}  // namespace heapsift::cli
