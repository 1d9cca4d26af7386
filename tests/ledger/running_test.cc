// The ledger of a process that is still running.

#include <csignal>
#include <map>

#include "tests/ledger/actor_test.h"

namespace heapsift::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

using RunningTest = ActorTest;

TEST_F(RunningTest, TheLedgerLastsFromTheFirstSampleToACleanExit) {
  const Process actor(Actor("idle interval=1 first=1K idle",
                            {{"HEAPSIFT_SAMPLE_BYTES", "1024G"}}));
  AwaitWaiting(actor);
  EXPECT_THAT(ListDirectory(ledgers()), IsEmpty());
  actor.Signal(SIGUSR1);
  AwaitWaiting(actor, 2);
  EXPECT_THAT(FindLedgers(ledgers(), actor.pid()), SizeIs(1));
  Finish(actor);
  EXPECT_THAT(ListDirectory(ledgers()), IsEmpty());
}

TEST_F(RunningTest, AChildLeavesItsParentsLedgerAlone) {
  const Process actor(Actor("first=1M children=1 idle", RecordEverything()));
  AwaitWaiting(actor);
  const std::vector<std::string> paths = FindLedgers(ledgers());
  ASSERT_THAT(paths, SizeIs(2));
  for (const std::string& path : paths) {
    const bool is_parent = path == LedgerOf(ledgers(), actor.pid());
    const Profile profile = OutsideDump(path).Read();
    EXPECT_EQ(profile.AtLeaf("FirstSite").inuse_space, kMiB);
    EXPECT_EQ(profile.AtLeaf("LargeSite").inuse_space,
              is_parent ? 0 : 16 * kMiB);
  }
}

TEST_F(RunningTest, AChildForkedInMidSampleFinishesIt) {
  Run("first=1K handler_forks=300", RecordEverything());
}

TEST_F(RunningTest, AVforkChildsSampleGoesToItsParentsLedger) {
  const Process actor(
      Actor("vfork idle", {{"HEAPSIFT_SAMPLE_BYTES", "1024G"}}));
  AwaitWaiting(actor);
  Snapshot snapshot;
  ReadSoundLedger(LedgerOf(ledgers(), actor.pid()), snapshot);
  EXPECT_EQ(snapshot.header.process.pid, actor.pid());
}

TEST_F(RunningTest, TheLedgerComesLateIfDescriptorsWereShort) {
  const Process actor(Actor("no_descriptors=1 sleep_ms=1500 second=1K idle",
                            {{"HEAPSIFT_SAMPLE_BYTES", "1024G"}}));
  AwaitWaiting(actor);
  EXPECT_THAT(actor.err(), testing::HasSubstr("cannot create a ledger"));
  const Profile profile = OutsideDump(actor.pid()).Read();
  EXPECT_EQ(profile.AtLeaf("FirstSite").inuse_space, 1024);
  EXPECT_EQ(profile.AtLeaf("SecondSite").inuse_space, 1024);
}

TEST_F(RunningTest, APausedProcessTriesAgainForItsLedgerToo) {
  const Process actor(Actor("no_descriptors=0 sleep_ms=1500 churn=32M idle",
                            {{"HEAPSIFT_SAMPLE_BYTES", "1024G"}}));
  AwaitWaiting(actor);
  EXPECT_THAT(actor.err(), testing::HasSubstr("cannot create a ledger"));
  EXPECT_THAT(FindLedgers(ledgers(), actor.pid()), SizeIs(1));
}

TEST_F(RunningTest, SnapshotsInATightLoopNeverWrapOrFall) {
  const Process actor(Actor("load=3", RecordEverything()));
  AwaitWaiting(actor);
  const std::string ledger = LedgerOf(ledgers(), actor.pid());
  std::map<uint64_t, Amount> allocated;
  uint64_t samples = 0;
  // Only those snapshots count between which the service has made progress.
  for (int left = Rounds(100, 3000); left > 0;) {
    ASSERT_TRUE(actor.Running()) << actor.Wait();
    Snapshot snapshot;
    ReadSoundLedger(ledger, snapshot);
    ASSERT_GE(snapshot.sites.size(), allocated.size());
    for (const Snapshot::Site& site : snapshot.sites) {
      Amount& before = allocated[site.id];
      ASSERT_GE(site.allocated.objects, before.objects);
      ASSERT_GE(site.allocated.bytes, before.bytes);
      before = site.allocated;
    }
    if (snapshot.header.totals.samples > samples) --left;
    samples = snapshot.header.totals.samples;
  }
  EXPECT_GT(allocated.size(), 128U);
  EXPECT_EQ(Finish(actor).err, "");
}

TEST_F(RunningTest, DumpsOfABusyProcessNeverWrapOrFall) {
  const Process actor(Actor("first=1M load=2", RecordEverything()));
  AwaitWaiting(actor);
  Values before;
  for (const OutsideDump& dump :
       {OutsideDump(actor.pid()), OutsideDump(actor.pid()),
        OutsideDump(actor.pid())}) {
    const Values total = dump.Read().Total();
    EXPECT_GE(total.alloc_objects, before.alloc_objects);
    EXPECT_GE(total.alloc_space, before.alloc_space);
    EXPECT_GE(total.inuse_space, kMiB);
    EXPECT_LE(total.inuse_space, total.alloc_space);
    before = total;
  }
  EXPECT_EQ(Finish(actor).err, "");
}

TEST_F(RunningTest, TheDifferenceOfTwoDumpsShowsOnlyTheLeak) {
  const Process actor(Actor("first=4M second=1M idle churn=4M second=2M idle",
                            RecordEverything()));
  AwaitWaiting(actor);
  const OutsideDump before(actor.pid());
  actor.Signal(SIGUSR1);
  AwaitWaiting(actor, 2);
  const OutsideDump after(actor.pid());
  const Profile difference = ReadProfile(
      after.path(), {"-symbolize=none", "-diff_base=" + before.path()});
  EXPECT_EQ(difference.AtLeaf("SecondSite").inuse_space, 2 * kMiB);
  EXPECT_EQ(difference.AtLeaf("FirstSite"), Values());
  EXPECT_EQ(difference.Total().inuse_space, 2 * kMiB);
}

}  // namespace
}  // namespace heapsift::test
