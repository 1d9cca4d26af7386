#include "cli/system/proc.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/arch.h"
#include "base/system.h"
#include "cli/system/files.h"
#include "profiler/format/attach_protocol.h"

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

Area::Kind KindOf(const Area& area) {
  const std::string& name = area.name;
  if (name == "[heap]") return Area::kBreak;
  if (name == "[stack]") return Area::kMainStack;
  // The third is how Linux 3.10 names a thread's stack.
  if (name.empty() || name.starts_with("[anon:") ||
      name.starts_with("[stack:") || (name == "/dev/zero" && !area.shared)) {
    return Area::kAnonymous;
  }
  // An attached library, whose static data is told by following a file.
  if (!area.shared && IsAttachedFile(name)) return Area::kFile;
  for (const char* start :
       {"/dev/zero", "/SYSV", "/memfd:", "/dev/shm/", "[anon_shmem:"}) {
    if (name.starts_with(start)) return Area::kSharedMemory;
  }
  return Area::kFile;
}

// "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE   NAME".
Area ParseArea(absl::string_view line) {
  const auto take = [&](char end) {
    const absl::string_view word = line.substr(0, line.find(end));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    return word;
  };
  const auto take_number = [&](char end, int base = 16) {
    const absl::string_view word = take(end);
    uint64_t number = 0;
    std::from_chars(word.begin(), word.end(), number, base);
    return number;
  };
  Area area = {.range = {take_number('-'), take_number(' ')}};
  const absl::string_view permissions = take(' ');
  area.accessible = !absl::StartsWith(permissions, "---");
  area.writable = absl::StartsWith(permissions, "rw");
  area.executable = absl::StrContains(permissions, 'x');
  area.shared = absl::EndsWith(permissions, "s");
  area.offset = take_number(' ');
  const uint64_t major_number = take_number(':');
  area.device = makedev(major_number, take_number(' '));
  area.inode = take_number(' ', 10);
  area.name = std::string(
      absl::StripSuffix(absl::StripLeadingAsciiWhitespace(line), " (deleted)"));
  area.kind = KindOf(area);
  if (area.shared && area.name == "/dev/zero")
    area.name = "anonymous shared memory";
  return area;
}

// 0 if there is none at that position.
int64_t NumberAt(const std::vector<int64_t>& numbers, size_t position) {
  return position < numbers.size() ? numbers[position] : 0;
}

std::vector<int64_t> ReadNumbers(const std::string& path) {
  return ParseNumbers(ReadText(path).value_or(""));
}

// On btrfs and overlayfs, stat and /proc disagree about a file's device. So ask
// /proc about both files.
bool AppearsInProcAs(const File& file, const Area& area) {
  void* page = mmap(nullptr, kPageSize, PROT_NONE, MAP_SHARED, file.fd(), 0);
  if (page == MAP_FAILED) return false;
  const std::vector<Area> own =
      ParseMaps(ReadText("/proc/self/maps").value_or(""));
  munmap(page, kPageSize);
  return std::ranges::any_of(own, [&](const Area& ours) {
    return ours.range.start == reinterpret_cast<uintptr_t>(page) &&
           ours.device == area.device && ours.inode == area.inode;
  });
}

}  // namespace

std::vector<Area> ParseMaps(absl::string_view text) {
  std::vector<Area> areas;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    Area area = ParseArea(line);
    if (!areas.empty())
      area.range.start = std::max(area.range.start, areas.back().range.end);
    if (!area.range.empty()) areas.push_back(std::move(area));
  }
  return areas;
}

std::set<uint64_t> ParseDevicesInMemory(absl::string_view text) {
  std::set<uint64_t> devices;
  // "ID PARENT MAJOR:MINOR ROOT PLACE OPTIONS... - TYPE SOURCE OPTIONS".
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::StrContains(line, " - tmpfs ") &&
        !absl::StrContains(line, " - ramfs "))
      continue;
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" :"));
    uint32_t major_number = 0;
    uint32_t minor_number = 0;
    if (absl::SimpleAtoi(words[2], &major_number) &&
        absl::SimpleAtoi(words[3], &minor_number))
      devices.insert(makedev(major_number, minor_number));
  }
  return devices;
}

KeyedNumbers ParseKeyedNumbers(absl::string_view text) {
  KeyedNumbers numbers;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const int shift = absl::ConsumeSuffix(&line, " kB") ? 10 : 0;
    const size_t last_space = line.find_last_of(" \t");
    if (uint64_t number = 0;
        last_space != absl::string_view::npos &&
        absl::SimpleAtoi(line.substr(last_space), &number)) {
      numbers[std::string(line.substr(0, line.find_first_of(": \t")))] =
          number << shift;
    }
  }
  return numbers;
}

std::vector<int64_t> ParseNumbers(absl::string_view text) {
  std::vector<int64_t> numbers;
  // A name may hold anything, a parenthesis included.
  for (const absl::string_view word :
       absl::StrSplit(text.substr(text.rfind(')') + 1), absl::ByAnyChar(" \n"),
                      absl::SkipEmpty())) {
    int64_t number = 0;
    numbers.push_back(absl::SimpleAtoi(word, &number) ? number : 0);
  }
  return numbers;
}

KeyedNumbers ReadKeyedNumbers(const std::string& path) {
  return ParseKeyedNumbers(ReadText(path).value_or(""));
}

std::optional<uint64_t> StatusNumber(pid_t pid, const std::string& name) {
  const KeyedNumbers status =
      ReadKeyedNumbers(absl::StrCat("/proc/", pid, "/status"));
  const auto found = status.find(name);
  return found != status.end() ? std::optional(found->second) : std::nullopt;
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

std::string TaskDirectory(pid_t pid, pid_t thread) {
  return absl::StrCat("/proc/", pid, "/task/", thread);
}

absl::StatusOr<std::vector<Area>> ReadAreas(pid_t pid) {
  const absl::StatusOr<std::string> maps =
      ReadText(ProcDirectory(pid) + "/maps");
  if (!maps.ok()) return maps.status();
  if (maps->empty()) return absl::NotFoundError("no such process");
  return ParseMaps(*maps);
}

std::string LinkTo(const Area& area, const std::string& proc_directory) {
  return absl::StrFormat("%s/map_files/%x-%x", proc_directory, area.range.start,
                         area.range.end);
}

bool IsMappedFile(const File& file, const Area& area) {
  struct stat status {};
  return file.Stat(status) &&
         ((status.st_dev == area.device && status.st_ino == area.inode) ||
          AppearsInProcAs(file, area));
}

bool IsAttachedFile(const std::string& name) {
  return absl::StripSuffix(name, " (deleted)") ==
         absl::StrCat("/memfd:", kAttachedFileName);
}

std::optional<uint64_t> AuxiliaryValueOf(const std::string& proc_directory,
                                         uint64_t type) {
  const std::string vector = ReadText(proc_directory + "/auxv").value_or("");
  Elf64_auxv_t entry;
  for (size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    std::memcpy(&entry, &vector[at], sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return std::nullopt;
}

std::vector<std::string> LibrariesInOrder(const std::string& proc_directory) {
  constexpr uint64_t kMostEntries = 4096;
  const File memory = File::OpenForReading((proc_directory + "/mem").c_str());
  const auto read = [&](uint64_t table, uint64_t index, auto& entry) {
    return index < kMostEntries &&
           memory.Read(table + index * sizeof entry, &entry, sizeof entry);
  };
  const uint64_t headers =
      AuxiliaryValueOf(proc_directory, AT_PHDR).value_or(0);
  const uint64_t count = AuxiliaryValueOf(proc_directory, AT_PHNUM).value_or(0);
  uint64_t bias = 0;
  uint64_t dynamic = 0;
  Elf64_Phdr header;
  for (uint64_t i = 0; i < count && read(headers, i, header); ++i) {
    if (header.p_type == PT_PHDR) bias = headers - header.p_vaddr;
    if (header.p_type == PT_DYNAMIC) dynamic = bias + header.p_vaddr;
  }
  r_debug list = {};
  Elf64_Dyn entry;
  for (uint64_t i = 0; read(dynamic, i, entry) && entry.d_tag != DT_NULL; ++i) {
    if (entry.d_tag == DT_DEBUG) read(entry.d_un.d_ptr, 0, list);
  }
  std::vector<std::string> names;
  link_map object = {};
  for (object.l_next = list.r_map;
       names.size() < kMostEntries &&
       read(reinterpret_cast<uint64_t>(object.l_next), 0, object);) {
    char path[PATH_MAX] = {};
    memory.ReadSome(reinterpret_cast<uint64_t>(object.l_name), path,
                    sizeof path - 1);
    names.emplace_back(BaseName(path));
  }
  return names;
}

std::vector<std::string> FirstEnvironmentOf(const std::string& proc_directory) {
  return absl::StrSplit(ReadText(proc_directory + "/environ").value_or(""),
                        '\0');
}

std::string ProgramNameOf(const std::string& proc_directory) {
  const std::string name = ReadText(proc_directory + "/comm").value_or("");
  return name.substr(0, name.find('\n'));
}

constexpr size_t kStartTime = 19;  // Field 22 of `stat` in proc(5).

uint64_t StartTicksOf(pid_t pid) {
  return NumberAt(ReadNumbers(absl::StrCat("/proc/", pid, "/stat")),
                  kStartTime);
}

int64_t StartNanosOf(const std::string& proc_directory) {
  const std::vector<int64_t> fields = ReadNumbers(proc_directory + "/stat");
  if (fields.size() <= kStartTime) return 0;
  return ClockNanos(CLOCK_REALTIME) - ClockNanos(CLOCK_BOOTTIME) +
         fields[kStartTime] * (kNanosPerSecond / sysconf(_SC_CLK_TCK));
}

Residence ResidenceOf(const std::string& proc_directory) {
  const std::vector<int64_t> pages = ReadNumbers(proc_directory + "/statm");
  return {NumberAt(pages, 1) * RealPageSize(),
          NumberAt(pages, 2) * RealPageSize()};
}

int64_t MonotonicOffsetNanos(const std::string& proc_directory) {
  const std::vector<int64_t> words =
      ReadNumbers(proc_directory + "/timens_offsets");
  return NumberAt(words, 1) * kNanosPerSecond + NumberAt(words, 2);
}

}  // namespace heapsift::cli
