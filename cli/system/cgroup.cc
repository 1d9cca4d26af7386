#include "cli/system/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"

namespace heapsift::cli {
namespace {

struct CgroupLevel {
  CgroupUse use;                      // With the limit that kills.
  std::optional<uint64_t> high = {};  // The one that throttles.
  // The least of its own and of all above it, whether or not we can see those.
  std::optional<uint64_t> inherited_limit = {};
};

// Empty for a missing file, and for "max".
std::optional<uint64_t> NumberIn(const CgroupPlace& place, const char* file) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(place.Read(file), &number)) return std::nullopt;
  return number;
}

// Version 1 says "none" with a huge number.
std::optional<uint64_t> UnlessEndless(std::optional<uint64_t> limit) {
  return limit >= uint64_t{1} << 62 ? std::nullopt : limit;
}

std::optional<uint64_t> NumberNamed(const KeyedNumbers& numbers,
                                    const char* name) {
  const auto found = numbers.find(name);
  return found != numbers.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<uint64_t> OomKillsIn(const CgroupPlace& place, int version) {
  return NumberNamed(
      ParseKeyedNumbers(
          place.Read(version == 1 ? "memory.oom_control" : "memory.events")),
      "oom_kill");
}

// Empty if the memory controller is not enabled there.
std::optional<CgroupLevel> ReadLevel(const CgroupPlace& place, int version) {
  const bool is_old = version == 1;
  const std::optional<uint64_t> usage =
      NumberIn(place, is_old ? "memory.usage_in_bytes" : "memory.current");
  if (!usage) return std::nullopt;
  KeyedNumbers counts = ParseKeyedNumbers(place.Read("memory.stat"));
  const std::string total = is_old ? "total_" : "";
  return CgroupLevel{
      .use = {.path = place.path,
              .usage = *usage,
              .limit = UnlessEndless(NumberIn(
                  place, is_old ? "memory.limit_in_bytes" : "memory.max")),
              .reclaimable =
                  std::min(*usage, counts[total + "active_file"] +
                                       counts[total + "inactive_file"] +
                                       counts["slab_reclaimable"]),
              .shared_memory = counts[total + "shmem"],
              .oom_kills = OomKillsIn(place, version).value_or(0)},
      .high = NumberIn(place, "memory.high"),
      .inherited_limit =
          UnlessEndless(NumberNamed(counts, "hierarchical_memory_limit"))};
}

// Those of `places` whose limits bind the first.
std::vector<CgroupLevel> ReadLevels(const std::vector<CgroupPlace>& places,
                                    int version) {
  std::vector<CgroupLevel> levels;
  for (const CgroupPlace& place : places) {
    // Before Linux 5.11, a parent need not count its children.
    if (!levels.empty() && NumberIn(place, "memory.use_hierarchy") == 0) break;
    if (std::optional<CgroupLevel> level = ReadLevel(place, version))
      levels.push_back(*std::move(level));
  }
  // The usage of the highest is the nearest to that of any that are hidden.
  if (!levels.empty() && levels.back().inherited_limit)
    levels.back().use.limit = levels.back().inherited_limit;
  return levels;
}

CgroupUse WithNearerLimit(const CgroupLevel& level) {
  CgroupUse use = level.use;
  use.limit_throttles = level.high && (!use.limit || level.high < use.limit);
  if (use.limit_throttles) use.limit = level.high;
  return use;
}

double Room(const CgroupLevel& level) {
  const CgroupUse use = WithNearerLimit(level);
  return use.limit ? static_cast<double>(*use.limit) -
                         static_cast<double>(use.usage - use.reclaimable)
                   : 0x1p64;
}

}  // namespace

absl::StatusOr<CgroupUse> ReadCgroupOf(pid_t pid) {
  // Version 1 shows a thread that has exited in the root, so ask a live one.
  const std::string proc = ProcDirectory(pid);
  const absl::StatusOr<std::string> membership = ReadText(proc + "/cgroup");
  if (absl::IsNotFound(membership.status())) return membership.status();
  if (!membership.ok())
    return absl::UnavailableError(membership.status().message());
  // A process in another container has its cgroup mounted where we have not.
  // The kernel words its mounts for our cgroup namespace, as it does its path.
  return ReadCgroupIn(
      *membership,
      {{ReadText("/proc/self/mountinfo").value_or("")},
       {ReadText(proc + "/mountinfo").value_or(""), proc + "/root"}},
      pid);
}

absl::StatusOr<CgroupUse> ReadCgroupIn(const std::string& membership,
                                       const std::vector<MountTable>& tables,
                                       pid_t pid) {
  const std::optional<CgroupName> name = ParseMemoryCgroup(membership);
  if (!name) return absl::NotFoundError("it is in no memory cgroup");
  for (const MountTable& mounts : tables) {
    const std::vector<CgroupPlace> places =
        FindCgroupPlaces(*name, mounts, pid);
    const std::vector<CgroupLevel> levels = ReadLevels(places, name->version);
    if (!levels.empty())
      return WithNearerLimit(*std::ranges::min_element(levels, {}, Room));
    // Version 2 has this file everywhere, and those of memory only below the
    // root and where that controller is enabled.
    if (!places.empty() &&
        access((places[0].directory + "/cgroup.controllers").c_str(), F_OK) ==
            0)
      return absl::NotFoundError("its cgroup does not account for memory");
  }
  return absl::UnavailableError("its memory cgroup cannot be reached");
}

std::optional<CgroupKills> ReadCgroupKills(const CgroupName& name,
                                           const MountTable& mounts) {
  const std::vector<CgroupPlace> places = FindCgroupPlaces(name, mounts, 0);
  const std::optional<uint64_t> count =
      places.empty() ? std::nullopt : OomKillsIn(places[0], name.version);
  if (!count) return std::nullopt;
  CgroupKills kills = {*count, {}};
  for (const CgroupLevel& level : ReadLevels(places, name.version)) {
    for (const std::optional<uint64_t>& limit : {level.use.limit, level.high}) {
      if (limit) kills.limits.insert(*limit);
    }
  }
  return kills;
}

}  // namespace heapsift::cli
