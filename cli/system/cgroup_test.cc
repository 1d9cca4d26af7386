#include "cli/system/cgroup.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "cli/system/files.h"

namespace heapsift::cli {
namespace {

class CgroupTest : public testing::Test {
 protected:
  ~CgroupTest() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }
  // Mounts the cgroup `shown` at `root_`.
  void Mount(int version, const std::string& shown = "/") const {
    Write("mounts", "1 2 0:3 " + shown + " " + root_.string() +
                        (version == 1 ? " rw - cgroup cgroup rw,memory\n"
                                      : " rw - cgroup2 cgroup2 rw\n"));
  }
  absl::StatusOr<CgroupUse> Read() const {
    return ReadCgroupIn(*ReadText(root_ / "cgroup"),
                        {{*ReadText(root_ / "mounts")}}, kPid);
  }

  static constexpr pid_t kPid = 42;
  const std::filesystem::path root_ = testing::TempDir() + "/cgroups";
};

TEST_F(CgroupTest, Version2TakesTheTightestLimitAbove) {
  Write("cgroup", "0::/pod/app\n");
  Write("mounts",
        "1 2 0:3 / " + root_.string() + " rw shared:4 - cgroup2 cgroup2 rw\n");
  Write("pod/app/memory.current", "600\n");
  Write("pod/app/memory.max", "max\n");
  Write("pod/memory.current", "900\n");
  Write("pod/memory.max", "1000\n");
  Write("pod/memory.stat",
        "anon 1\nshmem 50\ninactive_file 100\nactive_file 20\n");
  Write("pod/memory.events", "oom 3\noom_kill 2\n");
  const CgroupUse use = Read().value();
  EXPECT_EQ(use.path, "/pod");
  EXPECT_EQ(use.usage, 900);
  EXPECT_EQ(use.limit, 1000);
  EXPECT_EQ(use.reclaimable, 120);
  EXPECT_EQ(use.shared_memory, 50);
  EXPECT_EQ(use.oom_kills, 2);
}

TEST_F(CgroupTest, Version1InAContainerThatSeesOnlyItsOwn) {
  Write("cgroup", "4:cpu,memory:/docker/x\n0::/other\n");
  Write("mounts", "1 2 0:3 /docker/x " + root_.string() +
                      " rw - cgroup cgroup rw,cpu,memory\n");
  Write("memory.usage_in_bytes", "700\n");
  Write("memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(Read().value().usage, 700);
  EXPECT_EQ(Read().value().limit, std::nullopt);
  Write("memory.limit_in_bytes", "800\n");
  EXPECT_EQ(Read().value().limit, 800);
}

TEST_F(CgroupTest, IsUnknownWhereItIsNotMounted) {
  Write("cgroup", "0::/../outside\n");
  Write("mounts", "1 2 0:3 / /nowhere rw - cgroup2 cgroup2 rw\n");
  EXPECT_TRUE(absl::IsUnavailable(Read().status()));
  Mount(2);
  Write("outside/memory.current", "1\n");
  EXPECT_TRUE(absl::IsUnavailable(Read().status()));
}

TEST_F(CgroupTest, IsNotFoundWithoutTheMemoryController) {
  Mount(2);
  Write("cgroup", "3:cpu:/app\n");
  EXPECT_TRUE(absl::IsNotFound(Read().status()));
  Write("cgroup", "3:cpu:/app\n0::/app\n");
  Write("app/cgroup.controllers", "");
  EXPECT_TRUE(absl::IsNotFound(Read().status()));
}

TEST_F(CgroupTest, ReclaimableSlabIsGivenBack) {
  Mount(2);
  Write("cgroup", "0::/\n");
  Write("memory.current", "990\n");
  Write("memory.stat",
        "inactive_file 10\nslab_reclaimable 700\nslab_unreclaimable 5\n"
        "slab 705\n");
  EXPECT_EQ(Read().value().reclaimable, 710);
}

TEST_F(CgroupTest, MemoryHighIsTheLimitWhenItIsNearer) {
  Mount(2);
  Write("cgroup", "0::/pod/app\n");
  Write("pod/memory.current", "900\n");
  Write("pod/memory.max", "2000\n");
  Write("pod/app/memory.current", "600\n");
  const auto expect = [&](const char* high, const char* max, uint64_t limit,
                          bool throttles) {
    Write("pod/app/memory.high", high);
    Write("pod/app/memory.max", max);
    const CgroupUse use = Read().value();
    EXPECT_EQ(use.limit, limit) << high << max;
    EXPECT_EQ(use.limit_throttles, throttles) << high << max;
  };
  expect("700\n", "max\n", 700, true);
  expect("700\n", "800\n", 700, true);
  expect("800\n", "800\n", 800, false);
  expect("max\n", "800\n", 800, false);
  expect("1900\n", "max\n", 2000, false);
}

TEST_F(CgroupTest, Version1TellsOfALimitAboveWhatIsMounted) {
  Mount(1, "/pod/app");
  Write("cgroup", "4:memory:/pod/app/worker\n");
  for (const std::string directory : {"", "worker/"}) {
    Write(directory + "memory.limit_in_bytes", "9223372036854771712\n");
    Write(directory + "memory.stat", "hierarchical_memory_limit 1000\n");
  }
  Write("memory.usage_in_bytes", "700\n");
  Write("worker/memory.usage_in_bytes", "300\n");
  EXPECT_EQ(Read().value().limit, 1000);
  EXPECT_EQ(Read().value().usage, 700);
  Write("memory.stat", "hierarchical_memory_limit 9223372036854771712\n");
  EXPECT_EQ(Read().value().limit, std::nullopt);
}

TEST_F(CgroupTest, Version1IgnoresAParentThatDoesNotCountItsChildren) {
  Mount(1);
  Write("cgroup", "4:memory:/app\n");
  Write("app/memory.usage_in_bytes", "300\n");
  Write("memory.usage_in_bytes", "700\n");
  Write("memory.limit_in_bytes", "800\n");
  Write("memory.use_hierarchy", "1\n");
  EXPECT_EQ(Read().value().limit, 800);
  Write("memory.use_hierarchy", "0\n");
  EXPECT_EQ(Read().value().limit, std::nullopt);
}

TEST_F(CgroupTest, ANamespaceHidesNamesSoTheMembersTell) {
  Mount(2, "/../..");
  for (const std::string pod : {"a", "b", "c"}) {
    const bool is_ours = pod == "b";
    Write(pod + "/app/cgroup.procs", is_ours ? "7\n42\n" : "4\n420\n");
    Write(pod + "/app/memory.current", "1\n");
    Write(pod + "/memory.current", "1\n");
    Write(pod + "/memory.max", is_ours ? "1000\n" : "10\n");
  }
  // The reader is in the process's cgroup, and then in one beside it.
  for (const char* membership : {"0::/\n", "0::/../app\n"}) {
    Write("cgroup", membership);
    EXPECT_EQ(Read().value().limit, 1000);
    EXPECT_EQ(Read().value().path, "/..");
  }
  Write("b/app/cgroup.procs", "7\n");
  EXPECT_TRUE(absl::IsUnavailable(Read().status()));
}

TEST_F(CgroupTest, AnotherContainerIsReadThroughItsOwnMount) {
  Write("ours/memory.current", "1\n");
  Write("theirs/sys/memory.current", "600\n");
  const absl::StatusOr<CgroupUse> use = ReadCgroupIn(
      "0::/../app\n",
      {{"1 2 0:3 / /ours rw - cgroup2 cgroup2 rw\n", root_},
       {"1 2 0:3 /../app /sys rw - cgroup2 cgroup2 rw\n", root_ / "theirs"}},
      kPid);
  EXPECT_EQ(use.value().usage, 600);
  EXPECT_EQ(use.value().path, "/../app");
}

TEST_F(CgroupTest, MountsHaveEscapedCharacters) {
  Write("cgroup", "0::/a\\x2db c/app\n");
  Write("mounts", "1 2 0:3 /a\\134x2db\\040c " + root_.string() +
                      "/my\\040\\011\\012\\134040 rw - cgroup2 cgroup2 rw\n");
  Write("my \t\n\\040/app/memory.current", "600\n");
  EXPECT_EQ(Read().value().usage, 600);
}

TEST_F(CgroupTest, DoesNotWaitForAPipe) {
  Mount(2);
  Write("cgroup", "0::/\n");
  ASSERT_EQ(mkfifo((root_ / "memory.current").c_str(), 0600), 0);
  EXPECT_TRUE(absl::IsUnavailable(Read().status()));
}

}  // namespace
}  // namespace heapsift::cli
