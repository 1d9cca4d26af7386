#include "profiler/process/memory_cgroup.h"

#include <algorithm>
#include <cerrno>

#include "absl/functional/function_ref.h"
#include "base/brief_read.h"
#include "base/file.h"
#include "base/parse.h"

namespace heapsift {
namespace {

struct Layout {
  std::string_view mount;
  std::string_view limit_file;
  std::string_view events_file;
};

constexpr Layout kVersion1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                              "memory.oom_control"};
constexpr Layout kVersion2 = {"/sys/fs/cgroup", "memory.max", "memory.events"};

// Bounds the system calls.
constexpr ptrdiff_t kDeepest = 16;

bool ListsMemory(std::string_view controllers) {
  while (!controllers.empty()) {
    if (TakeUntil(controllers, ',') == "memory") return true;
  }
  return false;
}

// In here a cgroup's path has no final slash, so that of the root is empty.
class Reader {
 public:
  Reader(std::string_view root, MemoryCgroup& cgroup)
      : root_(root), cgroup_(cgroup) {}

  int Read() {
    ReadMembership();
    const std::string_view path = path_.view();
    // Dots lead out of the cgroup namespace, to what no mount in it shows.
    if (layout_ == nullptr || path.starts_with("/..") ||
        std::ranges::count(path, '/') > kDeepest) {
      return error_;
    }
    if (const std::optional<std::string_view> own = FindUnderMount(path)) {
      ReadOomKills(*own);
      ReadLimits(*own);
    }
    return error_;
  }

 private:
  using Visit = absl::FunctionRef<bool(std::string_view)>;

  // False if it cannot be read. Only a cause that may pass is an error.
  bool VisitFile(const Path& file, Visit visit) {
    if (error_ != 0) return false;
    const int error = ReadLinesBriefly(file.c_str(), buffer_, visit);
    if (error != ENOENT && error != EACCES) error_ = error;
    return error == 0;
  }
  bool VisitFileOf(std::string_view path, std::string_view name, Visit visit) {
    return VisitFile(Path(root_, layout_->mount, path, "/", name), visit);
  }

  // Where both versions are mounted, the controller belongs to the first.
  void ReadMembership() {
    VisitFile(Path(root_, "/proc/self/cgroup"), [&](std::string_view line) {
      std::string_view rest = line;
      const bool is_version2 = TakeUntil(rest, ':') == "0";
      const bool is_version1 = ListsMemory(TakeUntil(rest, ':'));
      if (!is_version1 && !is_version2) return true;
      cgroup_.lines.Append(line, "\n");
      if (layout_ == &kVersion1) return true;
      layout_ = is_version1 ? &kVersion1 : &kVersion2;
      path_.Clear();
      if (rest != "/") path_.Append(rest);
      return true;
    });
  }

  // A container without a cgroup namespace is told the whole path, but its
  // mount shows only a last part of that.
  std::optional<std::string_view> FindUnderMount(std::string_view path) {
    const auto stop = [](std::string_view) { return false; };
    // Each has it, with a controller or without, and it is quick to read.
    const std::string_view sign =
        layout_ == &kVersion1 ? layout_->limit_file : "cgroup.controllers";
    while (!VisitFileOf(path, sign, stop)) {
      if (path.empty()) return std::nullopt;
      path.remove_prefix(std::min(path.find('/', 1), path.size()));
    }
    return path;
  }

  void ReadOomKills(std::string_view path) {
    VisitFileOf(path, layout_->events_file, [&](std::string_view line) {
      if (TakeUntil(line, ' ') != "oom_kill") return true;
      cgroup_.oom_kills = ParseCount(line);
      return false;
    });
  }

  void ReadLimits(std::string_view path) {
    // Version 1 says none with a huge number, and version 2 with a word.
    constexpr uint64_t kNone = uint64_t{1} << 62;
    uint64_t least = kNone;
    while (true) {
      VisitFileOf(path, layout_->limit_file, [&](std::string_view line) {
        least = std::min(least, ParseCount(line).value_or(kNone));
        return false;
      });
      const size_t slash = path.rfind('/');
      if (slash == std::string_view::npos) break;
      path.remove_suffix(path.size() - slash);
    }
    cgroup_.limit = least != kNone ? least : 0;
  }

  std::string_view root_;
  MemoryCgroup& cgroup_;
  const Layout* layout_ = nullptr;
  Path path_;
  int error_ = 0;
  char buffer_[8192] = {};
};

}  // namespace

int ReadMemoryCgroup(std::string_view root, MemoryCgroup& cgroup) {
  return Reader(root, cgroup).Read();
}

}  // namespace heapsift
