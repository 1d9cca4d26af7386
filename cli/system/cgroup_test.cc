#include "cli/system/cgroup.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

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
  std::optional<CgroupUse> Read() const {
    return ReadCgroup(*ReadText(root_ / "cgroup"), *ReadText(root_ / "mounts"));
  }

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
  EXPECT_FALSE(Read().has_value());
}

}  // namespace
}  // namespace heapsift::cli
