#include "cli/system/cgroup_places.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/system/files.h"

namespace heapsift::cli {
namespace {

// A path as a cgroup namespace shows it: up from its root, and then down.
struct Route {
  explicit Route(absl::string_view path) {
    for (const absl::string_view name :
         absl::StrSplit(path, '/', absl::SkipEmpty())) {
      if (name == "..") {
        Ascend();
      } else {
        down.emplace_back(name);
      }
    }
  }

  void Ascend() {
    if (down.empty()) {
      ++up;
    } else {
      down.pop_back();
    }
  }

  std::string ToString() const {
    std::vector<std::string> names(up, "..");
    names.insert(names.end(), down.begin(), down.end());
    return "/" + absl::StrJoin(names, "/");
  }

  size_t up = 0;
  std::vector<std::string> down;
};

bool HasItem(absl::string_view list, char separator, absl::string_view item) {
  const std::vector<absl::string_view> items = absl::StrSplit(list, separator);
  return std::ranges::count(items, item) != 0;
}

struct CgroupMount {
  Route root;  // The cgroup that it shows.
  std::string point;
};

std::string UnescapeMountPath(absl::string_view path) {
  return absl::StrReplaceAll(
      path,
      {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

std::vector<CgroupMount> ParseCgroupMounts(absl::string_view text,
                                           int version) {
  std::vector<CgroupMount> mounts;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    // The file system's type, source and options follow a lone dash.
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    if (version == 2 ? dash[1] == "cgroup2"
                     : dash[1] == "cgroup" && HasItem(dash[3], ',', "memory")) {
      mounts.push_back(
          {Route(UnescapeMountPath(fields[3])), UnescapeMountPath(fields[4])});
    }
  }
  return mounts;
}

// Those that are exactly `depth` levels below `top`.
std::vector<std::string> DirectoriesBelow(const std::string& top,
                                          size_t depth) {
  std::vector<std::string> level = {top};
  for (; depth != 0 && !level.empty(); --depth) {
    std::vector<std::string> next;
    for (const std::string& parent : level) {
      std::error_code error;
      for (std::filesystem::directory_iterator entry(parent, error);
           entry != end(entry); entry.increment(error)) {
        if (is_directory(entry->symlink_status(error)))
          next.push_back(entry->path());
      }
    }
    level = std::move(next);
  }
  return level;
}

std::vector<CgroupPlace> PlacesUnder(const CgroupMount& mount, Route route,
                                     pid_t member) {
  const Route& root = mount.root;
  if (root.up < route.up || root.down.size() > route.down.size() ||
      !std::equal(root.down.begin(), root.down.end(), route.down.begin())) {
    return {};
  }
  // A mount made outside our namespace may show cgroups that are above it.
  // Nothing tells the names that lead from there down to us.
  const size_t hidden = root.up - route.up;
  if (hidden != 0 && (member == 0 || !root.down.empty())) return {};
  std::string tail;
  for (size_t i = root.down.size(); i < route.down.size(); ++i)
    absl::StrAppend(&tail, "/", route.down[i]);

  for (const std::string& head : DirectoriesBelow(mount.point, hidden)) {
    std::vector<CgroupPlace> places = {{route.ToString(), head + tail}};
    std::error_code error;
    if (hidden == 0 ? !std::filesystem::is_directory(head + tail, error)
                    : !HasItem(places[0].Read("cgroup.procs"), '\n',
                               absl::StrCat(member))) {
      continue;
    }
    for (size_t left = hidden + route.down.size() - root.down.size(); left != 0;
         --left) {
      route.Ascend();
      const std::string& child = places.back().directory;
      places.push_back({route.ToString(), child.substr(0, child.rfind('/'))});
    }
    return places;
  }
  return {};
}

}  // namespace

// Where both versions are mounted, the memory controller belongs to the first.
std::optional<CgroupName> ParseMemoryCgroup(absl::string_view membership) {
  std::optional<CgroupName> name;
  for (const absl::string_view line : absl::StrSplit(membership, '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (HasItem(fields[1], ',', "memory")) return CgroupName{1, fields[2]};
    if (fields[0] == "0") name = {2, fields[2]};
  }
  return name;
}

std::string CgroupPlace::Read(const std::string& file) const {
  constexpr size_t kLongest = 4 << 20;
  const absl::StatusOr<File> opened =
      OpenRegularFile(absl::StrCat(directory, "/", file), O_NOFOLLOW);
  std::string text;
  std::array<char, 4096> buffer;
  while (opened.ok() && text.size() < kLongest) {
    const intptr_t size =
        opened->ReadSome(text.size(), buffer.data(), buffer.size());
    if (size <= 0) break;
    text.append(buffer.data(), size);
  }
  return text;
}

std::vector<CgroupPlace> FindCgroupPlaces(const CgroupName& name,
                                          const MountTable& mounts,
                                          pid_t member) {
  std::vector<CgroupPlace> most;
  for (CgroupMount& mount : ParseCgroupMounts(mounts.text, name.version)) {
    mount.point.insert(0, mounts.root);
    std::vector<CgroupPlace> places =
        PlacesUnder(mount, Route(name.path), member);
    if (places.size() > most.size()) most = std::move(places);
  }
  return most;
}

}  // namespace heapsift::cli
