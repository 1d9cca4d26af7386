#include "cli/system/proc.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>

namespace heapsift::cli {
namespace {

TEST(ProcTest, ParsesMaps) {
  const std::vector<Area> areas = ParseMaps(
      "1000-3000 r-xp 0000a000 08:11 42      /opt/my app (deleted)\n"
      "2000-4000 rw-p 00000000 00:00 0       [heap]\n"
      "5000-6000 ---p 00000000 00:00 0 \n"
      "7000-8000 rw-s 00000000 00:01 7       /dev/zero (deleted)\n"
      "8000-9000 rw-p 00000000 00:05 4       /dev/zero\n");
  ASSERT_EQ(areas.size(), 5);
  EXPECT_EQ(areas[0].name, "/opt/my app");
  EXPECT_EQ(std::tie(areas[0].offset, areas[0].device, areas[0].inode),
            std::tuple(0xa000, 0x811, 42));
  EXPECT_TRUE(areas[0].executable && !areas[0].writable);
  EXPECT_EQ(areas[1].range.start, 0x3000);
  EXPECT_FALSE(areas[2].accessible);
  std::vector<Area::Kind> kinds(areas.size());
  std::ranges::transform(areas, kinds.begin(), &Area::kind);
  EXPECT_THAT(kinds,
              testing::ElementsAre(Area::kFile, Area::kBreak, Area::kAnonymous,
                                   Area::kSharedMemory, Area::kAnonymous));
}

TEST(ProcTest, FindsEveryTmpfs) {
  EXPECT_THAT(ParseDevicesInMemory(
                  "25 1 8:1 / /tmpfs rw shared:1 - ext4 tmpfs rw\n"
                  "26 25 0:23 / /run rw shared:5 master:2 - tmpfs none rw\n"
                  "27 25 0:41 /a /my\\040keys rw - ramfs none rw\n"
                  " - tmpfs \n"),
              testing::ElementsAre(23, 41));
}

TEST(ProcTest, ParsesKeyedNumbers) {
  EXPECT_EQ(ParseKeyedNumbers(
                "Name:\tsh\nNStgid:\t900\t1\nVmRSS:\t   12 kB\nshmem 50\n"),
            (KeyedNumbers{{"NStgid", 1}, {"VmRSS", 12 << 10}, {"shmem", 50}}));
}

TEST(ProcTest, ANameInStatMayHoldAnything) {
  EXPECT_THAT(ParseNumbers("7 (a) 1 (b\n) S 5 -1\n"),
              testing::ElementsAre(0, 5, -1));
  EXPECT_THAT(ParseNumbers("monotonic   -3   20\n"),
              testing::ElementsAre(0, -3, 20));
}

}  // namespace
}  // namespace heapsift::cli
