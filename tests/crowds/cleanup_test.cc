// Which dead ledgers are kept, in small directories and in crowded ones.

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "base/file.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/cleanup_bookmark.h"
#include "profiler/ledger/ledger_cleanup.h"
#include "profiler/ledger/roster.h"
#include "profiler/snapshot/testing/ledgers.h"
#include "tests/crowds/crowd_test.h"

namespace heapsift::test {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSecondsPerDay = 86'400;

class CleanupTest : public CrowdTest {
 protected:
  void CleanUp(int times = 1) const {
    for (int i = 0; i < times; ++i) RemoveSurplusLedgers(ledgers().c_str());
  }
  void AddManyDead(int count, const Past& past = {}) {
    for (int i = 0; i < count; ++i) AddDead(past);
  }
  size_t Count() const { return FindLedgers(ledgers()).size(); }
  std::string bookmark() const {
    return ledgers() + "/.heapsift-cleanup." + std::to_string(geteuid());
  }
};

TEST_F(CleanupTest, AWorkerKilledWithAGibibyteOutlastsHundredsOfOthers) {
  const Outcome outcome = RunCommand(Family({"recycle"}));
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(Count(), kMostDeadLedgers);
  const OutsideDump dump(LedgerOf(ledgers(), std::stoi(outcome.out)));
  EXPECT_EQ(dump.Read().AtLeaf("LargeSite").inuse_space, 1024 * kMiB);
}

TEST_F(CleanupTest, KeepsTheKilledTheLargeAndTheNewest) {
  const std::string killed = AddDead({.seconds_ago = 60});
  const std::string large = AddDead(
      {.peak_bytes = 900 * kMiB, .ending = Ending::kExec, .seconds_ago = 60});
  AddManyDead(50, {.peak_bytes = 0, .seconds_ago = 30});
  AddManyDead(50, {.peak_bytes = 100 * kMiB,
                   .ending = Ending::kImmediateExit,
                   .seconds_ago = 30});
  const std::string newest =
      AddDead({.peak_bytes = 0, .ending = Ending::kExitWithoutProfile});
  const std::string exited =
      AddDead({.peak_bytes = 900 * kMiB, .ending = Ending::kDiscarded});
  CleanUp();
  EXPECT_THAT(FindLedgers(ledgers()),
              AllOf(SizeIs(kMostDeadLedgers),
                    testing::IsSupersetOf({killed, large, newest})));
  EXPECT_FALSE(fs::exists(exited));
  EXPECT_FALSE(fs::exists(bookmark()));
}

TEST_F(CleanupTest, NoOtherEndingEvictsAKill) {
  Words kills;
  for (size_t i = 0; i < kMostDeadLedgers; ++i) {
    kills.push_back(AddDead({.peak_bytes = 3 * kMiB, .seconds_ago = 3600}));
  }
  for (const Ending ending : {Ending::kExit, Ending::kImmediateExit,
                              Ending::kExec, Ending::kUntold}) {
    AddManyDead(25, {.peak_bytes = 900 * kMiB, .ending = ending});
    CleanUp();
    EXPECT_THAT(FindLedgers(ledgers()),
                testing::UnorderedElementsAreArray(kills));
  }
}

TEST_F(CleanupTest, AStoppedServiceOutlastsABuildAndAPileOfSmallKills) {
  const std::string service = AddDead({.peak_bytes = 40 * kMiB,
                                       .ending = Ending::kExit,
                                       .seconds_ago = 3600,
                                       .program = "service"});
  AddManyDead(50, {.peak_bytes = 0, .program = "yes"});
  AddManyDead(50, {.peak_bytes = 900 * kMiB,
                   .ending = Ending::kExit,
                   .program = "cc1plus"});
  CleanUp();
  EXPECT_THAT(FindLedgers(ledgers()),
              AllOf(SizeIs(kMostDeadLedgers), testing::Contains(service)));
}

TEST_F(CleanupTest, ARosterBoundsTheDeadWithoutListingTheDirectory) {
  const auto enter = [&](const Past& past) {
    const uint64_t id = NewLedgerId(5'000'000);
    Path path(ledgers(), "/");
    AppendLedgerName(id, path);
    fs::rename(AddDead(past), path.c_str());
    CleanUpByRoster(ledgers().c_str(), geteuid(), id);
    return std::string(path.view());
  };
  const std::string wanted = enter({.peak_bytes = 1024 * kMiB});
  const std::string roster =
      ledgers() + "/.heapsift-roster." + std::to_string(geteuid()) + ".0";
  EXPECT_EQ(fs::status(roster).permissions(), fs::perms(0600));
  // More than it has slots, so it must use them again.
  for (int i = 0; i < 2500; ++i) enter({.peak_bytes = 3 * kMiB});
  EXPECT_EQ(Count(), kMostDeadLedgers + 1);
  EXPECT_TRUE(fs::exists(wanted));

  // Anyone can guess its name.
  const std::string precious = output() + "/precious";
  WriteFile(precious, "untouched");
  for (auto* make : {symlink, link}) {
    fs::remove(roster);
    ASSERT_EQ(make(precious.c_str(), roster.c_str()), 0);
    enter({});
    EXPECT_EQ(ReadFile(precious), "untouched");
  }
  // It goes on under another name.
  for (int i = 0; i < 100; ++i) enter({});
  EXPECT_EQ(Count(), 2 * (kMostDeadLedgers + 1));
}

TEST_F(CleanupTest, NeitherAnOldHeapNorAnInheritedOneCountsInFull) {
  const std::string wanted =
      AddDead({.peak_bytes = 64 * kMiB, .seconds_ago = 60});
  AddManyDead(30,
              {.peak_bytes = 900 * kMiB, .seconds_ago = 90 * kSecondsPerDay});
  AddManyDead(30, {.peak_bytes = 900 * kMiB, .inherited_bytes = 899 * kMiB});
  CleanUp();
  EXPECT_TRUE(fs::exists(wanted));
}

TEST_F(CleanupTest, KeepsAVersion1Ledger) {
  const std::string path = ledgers() + "/heapsift.7.1.ledger";
  WriteFile(path, StoredVersion1Ledger());
  CleanUp();
  ASSERT_TRUE(fs::exists(path));
  // An unreadable file would still be too young to go, but has no rank.
  DeadLedgers dead(ledgers().c_str(), geteuid());
  dead.Meet("heapsift.7.1.ledger");
  EXPECT_STREQ(dead.Trim(0).front().data(), "heapsift.7.1.ledger");
  EXPECT_THAT(PsRows(path), ElementsAre(HasSubstr(" unknown ")));
}

TEST_F(CleanupTest, TheDeadTakeAQuarterOfASmallFileSystemAtMost) {
  if (!MountLedgers("16m")) GTEST_SKIP() << "needs the right to mount";
  AddManyDead(10, {.padding = kMiB});
  CleanUp();
  EXPECT_EQ(Count(), 3U);
  // Only the best may be larger, and it does not push out all the rest.
  const std::string best =
      AddDead({.peak_bytes = 900 * kMiB, .padding = 8 * kMiB});
  CleanUp();
  EXPECT_THAT(FindLedgers(ledgers()),
              AllOf(SizeIs(2), testing::Contains(best)));
}

TEST_F(CleanupTest, InACrowdEachProcessCarriesOnFromTheLast) {
  const std::string wanted = AddDead({.peak_bytes = 1024 * kMiB});
  for (int i = 0; i < 100; ++i) {
    AddLive(5);
    AddOtherFiles(10);
    AddManyDead(2);
  }
  CleanUp();
  EXPECT_GT(Count(), 600U);
  CleanUp(80);
  EXPECT_EQ(Count(), 500 + kMostDeadLedgers);
  for (int i = 0; i < 500; ++i) {
    AddDead();
    CleanUp();
  }
  EXPECT_LE(Count(), 500 + kMostDeadLedgers + 40);
  EXPECT_TRUE(fs::exists(wanted));
}

TEST_F(CleanupTest, TheBookmarkGoesWithTheCrowd) {
  AddOtherFiles(300);
  CleanUp();
  ASSERT_TRUE(fs::exists(bookmark()));
  for (const std::string& path : ListDirectory(ledgers())) {
    if (path != bookmark()) fs::remove(path);
  }
  CleanUp();
  EXPECT_THAT(ListDirectory(ledgers()), IsEmpty());
}

TEST_F(CleanupTest, RecoversFromACorruptBookmark) {
  AddLive(50);
  const std::string wanted = AddDead({.peak_bytes = 1024 * kMiB});
  std::mt19937 random(1);
  for (size_t round = 0; round < 20; ++round) {
    AddManyDead(30);
    std::string bytes(round * sizeof(Bookmark) / 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    WriteFile(bookmark(), bytes);
    CleanUp(12);
    ASSERT_EQ(Count(), 50 + kMostDeadLedgers) << round;
  }
  EXPECT_TRUE(fs::exists(wanted));
}

TEST_F(CleanupTest, NamesInABookmarkCannotRemoveWhatShouldStay) {
  const std::string wanted = AddDead({.peak_bytes = 1024 * kMiB});
  const std::string outside = output() + "/a.ledger";
  fs::rename(AddDead({.ending = Ending::kDiscarded}), outside);
  fs::create_directory_symlink(output(), ledgers() + "/heapsift.link");
  AddManyDead(400);
  Bookmark forged{};
  for (LedgerName& name : forged.kept) {
    fs::path(wanted).filename().string().copy(name.data(), name.size());
  }
  forged.kept[0] = {"heapsift.link/a.ledger"};
  WriteFile(bookmark(), BytesOf(forged));
  CleanUp();
  EXPECT_TRUE(fs::exists(wanted));
  EXPECT_TRUE(fs::exists(outside));
}

TEST_F(CleanupTest, WritesThroughNoLinkAndWaitsForNoPipe) {
  AddLive(50);
  const std::string precious = output() + "/precious";
  WriteFile(precious, "untouched");
  const auto clean_up_past = [&](int made) {
    ASSERT_EQ(made, 0);
    CleanUp();
    EXPECT_EQ(ReadFile(precious), "untouched");
    EXPECT_TRUE(fs::is_regular_file(fs::symlink_status(bookmark())));
    fs::remove(bookmark());
  };
  clean_up_past(symlink(precious.c_str(), bookmark().c_str()));
  clean_up_past(link(precious.c_str(), bookmark().c_str()));
  clean_up_past(mkfifo(bookmark().c_str(), 0600));
}

TEST_F(CleanupTest, StillTrimsWhereNoBookmarkCanBeWritten) {
  fs::create_directory(bookmark());
  for (int i = 0; i < 100; ++i) {
    AddLive(2);
    AddDead();
  }
  CleanUp();
  EXPECT_EQ(Count(), 200 + kMostDeadLedgers);
}

}  // namespace
}  // namespace heapsift::test
