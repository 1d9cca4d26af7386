// Follows the advice on each part of RSS but the allocator's free memory.

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "tests/advice/patient.h"

namespace heapsift::test {
namespace {

TEST(PartsTest, ASiteHoldsWhatItsRowSays) {
  for (const auto& [scene, id, site] :
       {std::tuple("table", "look_at_holder", "FillTable"),
        {"pool", "look_at_mappings", "MapPool"},
        {"protected_pool", "look_at_mappings", "MapPool"}}) {
    SCOPED_TRACE(scene);
    const Patient patient(Scene({scene}));
    const Why why = patient.Ask();
    EXPECT_THAT(Sentence(why, id), HasSubstr(site));
    EXPECT_THAT(why.FactIds(), Not(Contains("unmap")));
    EXPECT_LT(why.Part("unexplained"), kMebibyte);
    ExpectKept(why.Under(site), patient.Remedy());
  }
}

TEST(PartsTest, ALeakEndsWhenItsSiteIsMended) {
  for (const auto& [scene, id, site] :
       {std::tuple("leak_blocks", "look_at_holder", "LeakBlocks"),
        {"leak_thinly", "look_under", "Serve"},
        {"leak_threads", "end_threads", "StartWaiter"},
        {"leak_mappings", "unmap", "LeakSegment"}}) {
    SCOPED_TRACE(scene);
    const Patient patient(Scene({scene}));
    double held = 0;
    const auto is_blamed = [&, id = id, site = site] {
      const Why why = patient.Ask();
      held = why.Under(site);
      return held > kWasted / 2 && std::ranges::count(why.FactIds(), id) != 0 &&
             Sentence(why, id).find(site) != std::string::npos;
    };
    ASSERT_TRUE(WaitUntil(is_blamed)) << patient.Ask().Summary();
    // It has gone on leaking since.
    EXPECT_GT(patient.Remedy(), 0.8 * held);
  }
}

TEST(PartsTest, LargeArraysCanLeaveTheStacks) {
  const Patient patient(Scene({"deep_stacks"}));
  const Why why = patient.Ask();
  EXPECT_THAT(why.FactIds(), Contains("fewer_threads"));
  ExpectKept(why.Part("thread_stacks"),
             patient.Rss() - Patient(Scene({"deep_stacks", "mended"})).Rss());
}

TEST(PartsTest, StaticDataCanShrink) {
  const Patient patient(Scene({"static_table"}));
  ExpectKept(Promise(patient.Ask(), "written_files"),
             patient.Rss() - Patient(Scene({"static_table", "mended"})).Rss());
}

TEST(PartsTest, TheProfilerCanDoWithLess) {
  const Patient patient(
      Scene({"tiny_blocks"}, {{"HEAPSIFT_SAMPLE_BYTES", "1"}}));
  const Why why = patient.Ask();
  EXPECT_THAT(why.FactIds(), Contains("profiler_memory"));
  for (const Environment& setting :
       {Environment{{"HEAPSIFT_SAMPLE_BYTES", "512K"}},
        {{"HEAPSIFT_SAMPLE_BYTES", "1"}, {"HEAPSIFT_MAX_MEMORY", "1M"}}}) {
    ExpectKept(why.Part("profiler"),
               patient.Rss() - Patient(Scene({"tiny_blocks"}, setting)).Rss());
  }
}

class FilesTest : public testing::Test {
 protected:
  void SetUp() override {
    struct statfs system = {};
    statfs(directory_.path().c_str(), &system);
    if (system.f_type == TMPFS_MAGIC) GTEST_SKIP() << "needs a disk";
  }

  Command InDirectory(const std::string& scene) const {
    Command command = Scene({scene});
    command.directory = directory_.path();
    return command;
  }

  ScratchDirectory directory_;
};

TEST_F(FilesTest, OneOnADiskIsDropped) {
  const Patient patient(InDirectory("data_file"));
  EXPECT_THAT(Sentence(patient.Ask(), "files_are_dropped"),
              Not(HasSubstr("locked")));
  ExpectKept(kWasted, patient.Remedy());
}

TEST_F(FilesTest, ALockedOneIsDroppedOnceItIsUnlocked) {
  if (geteuid() != 0) GTEST_SKIP() << "needs the right to lock that much";
  const Patient patient(InDirectory("locked_file"));
  const Why why = patient.Ask();
  EXPECT_THAT(why.FactIds(), Not(Contains("files_are_dropped")));
  ExpectKept(Promise(why, "locked_files"), patient.Remedy());
}

TEST_F(FilesTest, DataInAnyTmpfsIsSharedMemory) {
  const SmallDisk tmpfs(directory_.path(), "64m");
  if (!tmpfs.mounted()) GTEST_SKIP() << "needs the right to mount";
  const Why why = Patient(InDirectory("data_file")).Ask();
  EXPECT_EQ(why.Part("shared"), kWasted);
  EXPECT_THAT(why.FactIds(), Contains("shared_memory"));
  EXPECT_THAT(why.FactIds(), Not(Contains("files_are_dropped")));
}

TEST_F(FilesTest, APrivateCopyOfDataInATmpfsIsNotShared) {
  const SmallDisk tmpfs(directory_.path(), "64m");
  if (!tmpfs.mounted()) GTEST_SKIP() << "needs the right to mount";
  const Why why = Patient(InDirectory("copied_file")).Ask();
  EXPECT_EQ(why.Part("shared"), 0);
  EXPECT_THAT(why.FactIds(), Contains("written_files"));
}

TEST_F(FilesTest, CodeInATmpfsIsDroppedOnceItIsOnADisk) {
  const Patient on_disk(InDirectory("code_file"));
  const SmallDisk tmpfs(directory_.path(), "64m");
  if (!tmpfs.mounted()) GTEST_SKIP() << "needs the right to mount";
  const Why why = Patient(InDirectory("code_file")).Ask();
  EXPECT_THAT(why.FactIds(), Not(Contains("files_are_dropped")));
  ExpectKept(Promise(why, "files_in_tmpfs"), on_disk.Remedy());
}

}  // namespace
}  // namespace heapsift::test
