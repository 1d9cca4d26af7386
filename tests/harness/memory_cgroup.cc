#include "tests/harness/memory_cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "tests/harness/files.h"

namespace heapsift::test {
namespace {

// Unlike WriteFile, it never creates the file.
bool SetControl(const std::string& path, const std::string& value) {
  const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (fd < 0) return false;
  const bool written = write(fd, value.data(), value.size()) > 0;
  close(fd);
  return written;
}

bool HasLine(const std::string& path, const std::string& wanted) {
  if (access(path.c_str(), R_OK) != 0) return false;
  for (const std::string& line : Lines(ReadFile(path))) {
    if (line == wanted) return true;
  }
  return false;
}

struct OwnCgroup {
  std::string line;
  std::string directory;  // Empty if it was not found.
};

OwnCgroup FindOwnCgroup() {
  if (access("/proc/self/cgroup", R_OK) != 0) return {};
  // "ID:CONTROLLERS:PATH", with version 2 last.
  for (const std::string& line : Lines(ReadFile("/proc/self/cgroup"))) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields[1] != "memory" && !fields[1].empty()) continue;
    const std::string mount = "/sys/fs/cgroup/" + fields[1];
    // A container may have only its own cgroup mounted.
    for (const std::string& directory : {mount + fields[2], mount}) {
      if (HasLine(directory + "/cgroup.procs", absl::StrCat(getpid())))
        return {line, directory};
    }
  }
  return {};
}

}  // namespace

MemoryCgroup::MemoryCgroup(uint64_t limit_bytes) {
  static std::atomic<int> count = 0;
  const OwnCgroup parent = FindOwnCgroup();
  const std::string name =
      absl::StrCat("/heapsift-test-", getpid(), "-", ++count);
  if (parent.directory.empty() ||
      mkdir((parent.directory + name).c_str(), 0755) != 0) {
    return;
  }
  directory_ = parent.directory + name;
  line_ = absl::StrCat(absl::StripSuffix(parent.line, "/"), name);
  const std::string limit = absl::StrCat(limit_bytes);
  limited_ = SetControl(directory_ + "/memory.limit_in_bytes", limit) ||
             SetControl(directory_ + "/memory.max", limit);
  // Or a process would be swapped out instead of killed.
  SetControl(directory_ + "/memory.swappiness", "0");
  SetControl(directory_ + "/memory.swap.max", "0");
}

MemoryCgroup::~MemoryCgroup() {
  if (directory_.empty()) return;
  // It is busy until its last process has finished dying.
  EXPECT_TRUE(WaitUntil([this] { return rmdir(directory_.c_str()) == 0; }))
      << "cannot remove " << directory_;
}

Command MemoryCgroup::Inside(Command command) const {
  command.before_exec = [members = directory_ + "/cgroup.procs",
                         next = std::move(command.before_exec)] {
    // Outside, a program that is meant to be killed would have no bound.
    if (!SetControl(members, "0")) {
      std::perror(members.c_str());
      _exit(127);
    }
    if (next) next();
  };
  return command;
}

}  // namespace heapsift::test
