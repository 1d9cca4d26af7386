#include "cli/system/cgroup.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "cli/system/proc.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

struct Place {
  int version;
  fs::path path;
};

bool ListsMemory(absl::string_view list) {
  const std::vector<absl::string_view> names = absl::StrSplit(list, ',');
  return std::ranges::count(names, "memory") != 0;
}

// Where both versions are mounted, the memory controller belongs to the first.
std::optional<Place> FindPlace(const std::string& membership) {
  std::optional<Place> place;
  for (const absl::string_view line : absl::StrSplit(membership, '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (ListsMemory(fields[1])) return Place{1, fields[2]};
    if (fields[0] == "0") place = {2, fields[2]};
  }
  return place;
}

// Empty for a missing file, and for "max".
std::optional<uint64_t> NumberIn(const fs::path& path) {
  uint64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

std::optional<CgroupUse> ReadOne(const fs::path& directory,
                                 const Place& place) {
  const bool is_old = place.version == 1;
  const std::optional<uint64_t> usage = NumberIn(
      directory / (is_old ? "memory.usage_in_bytes" : "memory.current"));
  if (!usage) return std::nullopt;
  std::optional<uint64_t> limit =
      NumberIn(directory / (is_old ? "memory.limit_in_bytes" : "memory.max"));
  // Version 1's way to say none.
  if (limit >= uint64_t{1} << 62) limit.reset();
  KeyedNumbers counts = ReadKeyedNumbers(directory / "memory.stat");
  const std::string total = is_old ? "total_" : "";
  return CgroupUse{
      .path = place.path,
      .usage = *usage,
      .limit = limit,
      .reclaimable = std::min(*usage, counts[total + "active_file"] +
                                          counts[total + "inactive_file"]),
      .shared_memory = counts[total + "shmem"],
      .oom_kills =
          ReadKeyedNumbers(directory / (is_old ? "memory.oom_control"
                                               : "memory.events"))["oom_kill"]};
}

double Room(const CgroupUse& use) {
  return use.limit ? static_cast<double>(*use.limit) -
                         static_cast<double>(use.usage - use.reclaimable)
                   : 0x1p64;
}

// `root` is the cgroup that `mount` shows.
std::optional<CgroupUse> ReadTightest(Place place, const fs::path& root,
                                      const fs::path& mount) {
  std::optional<CgroupUse> tightest;
  for (;; place.path = place.path.parent_path()) {
    const fs::path inside = place.path.lexically_relative(root);
    if (inside.empty() || *inside.begin() == "..") break;
    const std::optional<CgroupUse> use = ReadOne(mount / inside, place);
    if (use && (!tightest || Room(*use) < Room(*tightest))) tightest = use;
    if (!place.path.has_relative_path()) break;
  }
  return tightest;
}

}  // namespace

std::optional<CgroupUse> ReadCgroup(const std::string& membership,
                                    const std::string& mounts) {
  const std::optional<Place> place = FindPlace(membership);
  if (!place) return std::nullopt;
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    // The file system's type, source and options follow a lone dash.
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    if (place->version == 2 ? dash[1] == "cgroup2"
                            : dash[1] == "cgroup" && ListsMemory(dash[3])) {
      if (auto use = ReadTightest(*place, fields[3], fields[4])) return use;
    }
  }
  return std::nullopt;
}

}  // namespace heapsift::cli
