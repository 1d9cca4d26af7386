// The profiles that a process writes by itself, and which of them it keeps.

#include <csignal>
#include <cstring>

#include "tests/ledger/actor_test.h"

namespace heapsift::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::EndsWith;
using testing::IsEmpty;
using testing::SizeIs;

class TriggersTest : public ActorTest {
 protected:
  // Returns whether the signal brought exactly one more profile.
  bool DumpBySignal(const Process& actor) const {
    const size_t before = FindProfiles(output(), "signal").size();
    actor.Signal(SIGUSR2);
    return WaitUntil(
        [&] { return FindProfiles(output(), "signal").size() == before + 1; });
  }
};

TEST_F(TriggersTest, ASignalDumpsAnIdleProcess) {
  const Process actor(Actor(
      "first=1M idle", RecordEverything({{"HEAPSIFT_DUMP_SIGNAL", "USR2"}})));
  AwaitWaiting(actor);
  ASSERT_TRUE(DumpBySignal(actor));
  EXPECT_EQ(ReadProfile(FindProfiles(output(), "signal")[0])
                .AtLeaf("FirstSite")
                .inuse_space,
            kMiB);
  EXPECT_EQ(Finish(actor).err, "");
}

TEST_F(TriggersTest, NoSignalIsLostWhileTheProfilerIsBusy) {
  // The signal finds its thread sampling, holding the lock, or in a timed dump.
  const Process actor(Actor("first=1M load=2",
                            RecordEverything({{"HEAPSIFT_DUMP_SIGNAL", "USR2"},
                                              {"HEAPSIFT_DUMP_EVERY", "50ms"},
                                              {"HEAPSIFT_KEEP", "0"}})));
  AwaitWaiting(actor);
  for (int i = 0; i < 25; ++i) ASSERT_TRUE(DumpBySignal(actor)) << i;
  EXPECT_EQ(Finish(actor).err, "");
  EXPECT_EQ(ReadProfile(FindProfiles(output(), "signal").back())
                .AtLeaf("FirstSite")
                .inuse_space,
            kMiB);
}

TEST_F(TriggersTest, DumpsAtTheFirstSampleAfterEachPeriod) {
  Run("first=1K sleep_ms=150 second=1K sleep_ms=150 third=1K",
      RecordEverything({{"HEAPSIFT_DUMP_EVERY", "100ms"}}));
  const std::vector<std::string> paths = FindProfiles(output(), "time");
  ASSERT_GE(paths.size(), 2U);
  EXPECT_EQ(ReadProfile(paths.back()).AtLeaf("ThirdSite").inuse_space, 1024);
}

TEST_F(TriggersTest, DoesNotDumpBeforeThePeriod) {
  Run("first=1M sleep_ms=20 second=1M",
      RecordEverything({{"HEAPSIFT_DUMP_EVERY", "1h"}}));
  EXPECT_THAT(FindProfiles(output(), "time"), IsEmpty());
}

TEST_F(TriggersTest, AChildsPeriodStartsAtItsOwnFirstSample) {
  Run("first=1K sleep_ms=1100 fork second=1K",
      RecordEverything({{"HEAPSIFT_DUMP_EVERY", "1s"}}));
  EXPECT_THAT(FindProfiles(output(), "time"), IsEmpty());
}

TEST_F(TriggersTest, DumpsForGrowthAndNotForChurnOrRegainedGround) {
  Run("churn=16M hold=7M release first=7M",
      RecordEverything({{"HEAPSIFT_DUMP_GROWTH", "2M"}}));
  const std::vector<std::string> paths = FindProfiles(output(), "growth");
  ASSERT_THAT(paths, SizeIs(3));
  int64_t level = 0;
  for (const std::string& path : paths) {
    level += 2 * kMiB;
    EXPECT_NEAR(ReadProfile(path).Total().inuse_space, level, 4096);
  }
}

TEST_F(TriggersTest, ThePeakProfileShowsTheHighestHeap) {
  const Outcome outcome = Run(
      "first=1M hold=8M release second=4M hold=2M release", RecordEverything());
  const Profile peak = ReadProfile(FindProfiles(output(), "peak").at(0));
  EXPECT_EQ(peak.AtLeaf("FirstSite").inuse_space, kMiB);
  EXPECT_EQ(peak.AtLeaf("HoldSite").inuse_space, 8 * kMiB);
  EXPECT_EQ(peak.AtLeaf("SecondSite").inuse_space, 0);
  EXPECT_EQ(
      ReadExitProfile(output(), outcome.pid).AtLeaf("HoldSite").inuse_space, 0);
}

TEST_F(TriggersTest, ASampledPeakIsTheHighestEstimate) {
  const Outcome outcome = Run("first=8M hold=64M dump release second=8M");
  const int64_t highest =
      ReadProfile(Lines(outcome.out).at(0)).Total().inuse_space;
  EXPECT_NEAR(
      ReadProfile(FindProfiles(output(), "peak").at(0)).Total().inuse_space,
      highest, highest * 0.05);
}

TEST_F(TriggersTest, KeepsTheNewestTwentyByDefault) {
  const std::vector<std::string> written = Lines(Run("large=16M dump=25").out);
  ASSERT_THAT(written, SizeIs(25));
  EXPECT_THAT(ListDirectory(output()), SizeIs(20));
  // The other two are the peak and exit profiles.
  EXPECT_THAT(FindProfiles(output(), "api"),
              ElementsAreArray(written.end() - 18, written.end()));
}

TEST_F(TriggersTest, KeepingOneKeepsTheExitProfile) {
  Run("large=16M dump=3", {{"HEAPSIFT_KEEP", "1"}});
  EXPECT_THAT(ListDirectory(output()), ElementsAre(EndsWith(".exit.pb.gz")));
}

TEST_F(TriggersTest, AChildRemovesNoneOfItsParentsProfiles) {
  const Outcome outcome =
      Run("large=16M dump=2 fork large=16M dump=9", {{"HEAPSIFT_KEEP", "4"}});
  EXPECT_THAT(FindProfiles(output(), "api", outcome.pid), SizeIs(2));
  EXPECT_THAT(ListDirectory(output()), SizeIs(8));
}

TEST_F(TriggersTest, ChildrenAreProfiledByDefault) {
  Run("large=16M fork large=16M fork exec large=16M");
  EXPECT_THAT(FindProfiles(output()), SizeIs(3));
}

TEST_F(TriggersTest, ChildrenCanBeLeftUnprofiled) {
  const Outcome outcome =
      Run("large=16M children=2 fork large=16M dump fork exec large=16M dump",
          {{"HEAPSIFT_CHILDREN", "0"}});
  EXPECT_THAT(Lines(outcome.out),
              ElementsAre(std::strerror(ENOTSUP), std::strerror(ENOTSUP)));
  EXPECT_THAT(FindProfiles(output(), "exit", outcome.pid), SizeIs(1));
  EXPECT_THAT(ListDirectory(output()), SizeIs(2));
  EXPECT_THAT(ListDirectory(ledgers()),
              ElementsAre(LedgerOf(ledgers(), outcome.pid)));
}

// As when a wrapper script ends by executing the service.
TEST_F(TriggersTest, ANewImageOfTheSameProcessIsNoChild) {
  const Outcome outcome =
      Run("exec first=1M", RecordEverything({{"HEAPSIFT_CHILDREN", "0"}}));
  EXPECT_EQ(
      ReadExitProfile(output(), outcome.pid).AtLeaf("FirstSite").inuse_space,
      kMiB);
}

}  // namespace
}  // namespace heapsift::test
