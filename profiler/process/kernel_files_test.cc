// The readers of /proc and of cgroups, on copies of what kernels show.

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/system.h"
#include "gtest/gtest.h"
#include "profiler/process/memory_cgroup.h"
#include "profiler/process/memory_status.h"

namespace heapsift {
namespace {

namespace fs = std::filesystem;

class KernelFilesTest : public testing::Test {
 protected:
  // The reader of the status has room only for short paths.
  KernelFilesTest() {
    fs::remove_all(root_);
    fs::create_directories(root_);
    fs::current_path(root_);
  }
  ~KernelFilesTest() override { fs::current_path(earlier_); }

  static void Write(const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  int ReadStatus() {
    char buffer[256];
    return MemoryStatusReader().Read("proc", buffer, status_);
  }

  MemoryStatus status_;
  MemoryCgroup cgroup_;

 private:
  const fs::path earlier_ = fs::current_path();
  const fs::path root_ = testing::TempDir() + "/kernel_files";
};

TEST_F(KernelFilesTest, HeldIsWhatCannotBeDropped) {
  Write("proc/self/status",
        "Name:\tVmRSS: 1\nGroups:\t" + std::string(5000, '7') +
            "\nVmHWM:\t     900 kB\nVmRSS:\t     700 kB\nRssAnon:\t 400 kB\n"
            "RssFile:\t 200 kB\nRssShmem:\t 100 kB\nVmSwap:\t 50 kB\n"
            "Threads:\t3\n");
  ASSERT_EQ(ReadStatus(), 0);
  EXPECT_EQ(status_.resident, 700U << 10);
  EXPECT_EQ(status_.peak_resident, 900U << 10);
  EXPECT_EQ(status_.held, 550U << 10);
  EXPECT_EQ(status_.threads, 3U);
}

TEST_F(KernelFilesTest, Linux310WithoutItsMainThread) {
  const std::string task = "proc/self/task/" + std::to_string(ThreadId());
  Write("proc/self/status", "State:\tZ (zombie)\nThreads:\t3\n");
  Write(task + "/status", "VmRSS:\t 400 kB\nVmSwap:\t 8 kB\nThreads:\t3\n");
  Write(task + "/statm", "5000 100 30 1 0 200 0\n");
  ASSERT_EQ(ReadStatus(), 0);
  EXPECT_EQ(status_.resident, 400U << 10);
  EXPECT_EQ(status_.held, 70U * getpagesize() + (8 << 10));
  EXPECT_EQ(status_.threads, 2U);
}

TEST_F(KernelFilesTest, NoProcIsAnError) { EXPECT_EQ(ReadStatus(), ENOENT); }

TEST_F(KernelFilesTest, TheLimitIsTheLeastOfTheAncestors) {
  Write("proc/self/cgroup", "0::/a/b/c\n");
  Write("sys/fs/cgroup/a/memory.max", "3000\n");
  Write("sys/fs/cgroup/a/memory.events", "oom_kill 9\n");
  Write("sys/fs/cgroup/a/b/memory.max", "4000\n");
  Write("sys/fs/cgroup/a/b/c/cgroup.controllers", "");
  Write("sys/fs/cgroup/a/b/c/memory.max", "max\n");
  Write("sys/fs/cgroup/a/b/c/memory.events", "oom 5\noom_kill 2\n");
  ASSERT_EQ(ReadMemoryCgroup(".", cgroup_), 0);
  EXPECT_EQ(cgroup_.lines.view(), "0::/a/b/c\n");
  EXPECT_EQ(cgroup_.limit, 3000U);
  EXPECT_EQ(cgroup_.oom_kills, 2U);
}

TEST_F(KernelFilesTest, AContainerWithANamespaceIsItsOwnRoot) {
  Write("proc/self/cgroup", "0::/\n");
  Write("sys/fs/cgroup/cgroup.controllers", "memory\n");
  Write("sys/fs/cgroup/memory.max", "5000\n");
  Write("sys/fs/cgroup/memory.events", "oom_kill 0\n");
  ASSERT_EQ(ReadMemoryCgroup(".", cgroup_), 0);
  EXPECT_EQ(cgroup_.limit, 5000U);
  EXPECT_EQ(cgroup_.oom_kills, 0U);
}

TEST_F(KernelFilesTest, Version1InAContainerThatSeesOnlyItsOwnPart) {
  Write("proc/self/cgroup", "5:pids:/p\n4:cpu,memory:/docker/id/job\n0::/\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "6000\n");
  Write("sys/fs/cgroup/memory/job/memory.limit_in_bytes",
        "9223372036854771712\n");
  Write("sys/fs/cgroup/memory/job/memory.oom_control",
        "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n");
  ASSERT_EQ(ReadMemoryCgroup(".", cgroup_), 0);
  EXPECT_EQ(cgroup_.lines.view(), "4:cpu,memory:/docker/id/job\n0::/\n");
  EXPECT_EQ(cgroup_.limit, 6000U);
  EXPECT_EQ(cgroup_.oom_kills, 4U);
}

TEST_F(KernelFilesTest, ACgroupOutsideTheNamespaceGetsNoOtherOnesLimit) {
  Write("proc/self/cgroup", "0::/../other\n");
  Write("sys/fs/cgroup/cgroup.controllers", "memory\n");
  Write("sys/fs/cgroup/memory.max", "5000\n");
  ASSERT_EQ(ReadMemoryCgroup(".", cgroup_), 0);
  EXPECT_EQ(cgroup_.limit, 0U);
  EXPECT_EQ(cgroup_.oom_kills, std::nullopt);
}

}  // namespace
}  // namespace heapsift
