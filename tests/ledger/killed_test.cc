// What a process leaves when it gets no chance to write a profile.

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "tests/harness/memory_cgroup.h"
#include "tests/ledger/actor_test.h"

namespace heapsift::test {
namespace {

using testing::Contains;

using KilledTest = ActorTest;

TEST_F(KilledTest, AKillAtAnyMomentLeavesAValidProfile) {
  std::mt19937 random(1);
  for (int round = 0; round < Rounds(30, 1000); ++round) {
    SCOPED_TRACE(round);
    const Process actor(
        Actor("large=64M load=4",
              {{"HEAPSIFT_SAMPLE_BYTES", round % 2 == 0 ? "1" : "8K"}}));
    AwaitWaiting(actor);
    // Early on, records are still being added and the ledger is growing.
    usleep(random() % 20'000);
    actor.Signal(SIGKILL);
    ASSERT_EQ(actor.Wait().signal, SIGKILL);

    const std::string ledger = LedgerOf(ledgers(), actor.pid());
    Snapshot snapshot;
    ReadSoundLedger(ledger, snapshot);
    int64_t live = 0;
    for (const Snapshot::Site& site : snapshot.sites) live += site.live.bytes;
    ASSERT_GE(live, 64 * kMiB);
    ASSERT_LT(live, 66 * kMiB);

    const OutsideDump dump(ledger);
    if (round % 5 == 0) {
      const Profile profile = dump.Read();
      ASSERT_EQ(profile.AtLeaf("LargeSite").inuse_space, 64 * kMiB);
      ASSERT_EQ(profile.Total().inuse_space, live);
    }
    std::filesystem::remove(ledger);
  }
}

TEST_F(KilledTest, AProcessKilledByItsMemoryCgroupNamesItsLeak) {
  const MemoryCgroup cgroup(64 * kMiB);
  if (!cgroup.limited()) {
    GTEST_SKIP() << "cannot make a child cgroup with a memory limit";
  }
  const Outcome outcome = RunCommand(cgroup.Inside(Actor(
      "first=4M churn=64M second=256M", {{"HEAPSIFT_SAMPLE_BYTES", "64K"}})));
  ASSERT_EQ(outcome.signal, SIGKILL) << outcome;
  ASSERT_FALSE(outcome.timed_out);

  const Profile profile = OutsideDump(LedgerOf(ledgers(), outcome.pid)).Read();
  const int64_t leak = profile.AtLeaf("SecondSite").inuse_space;
  EXPECT_NEAR(leak, 56 * kMiB, 16 * kMiB);
  EXPECT_GT(leak, profile.Total().inuse_space * 0.8);

  Snapshot snapshot;
  ReadSoundLedger(LedgerOf(ledgers(), outcome.pid), snapshot);
  const v2::Kernel& kernel = snapshot.header.kernel;
  EXPECT_EQ(kernel.limit, uint64_t{64 * kMiB});
  // RSS can pass the limit a little, as the kernel's report of a kill shows.
  EXPECT_NEAR(kernel.held, 58 * kMiB, 10 * kMiB);
  EXPECT_LE(kernel.oom_kills_plus_one, 1U);
  EXPECT_THAT(std::string(snapshot.Text(snapshot.cgroup)),
              testing::HasSubstr("/heapsift-test-"));
}

TEST_F(KilledTest, ShortLivedChildrenNeitherPileUpNorPushOutAService) {
  const Outcome service =
      RunCommand(Actor("large=16M sleep_ms=2000 large=16M kill"));
  ASSERT_EQ(service.signal, SIGKILL) << service;
  const std::string ledger = LedgerOf(ledgers(), service.pid);

  // The children inherit a heap that is far larger than the service's.
  const Process parent(Actor(
      "large=1024M children=" + std::to_string(Rounds(300, 10'000)) + " idle"));
  ASSERT_TRUE(
      WaitUntil([&] { return !parent.out().empty() || !parent.Running(); },
                std::chrono::minutes(10)));
  AwaitWaiting(parent);
  const std::vector<std::string> paths = FindLedgers(ledgers());
  EXPECT_THAT(paths, Contains(LedgerOf(ledgers(), parent.pid())));
  const size_t dead = paths.size() - 1;
  EXPECT_GT(dead, 1U);
  EXPECT_LE(dead, 32U);
  ASSERT_THAT(paths, Contains(ledger));
  EXPECT_EQ(OutsideDump(ledger).Read().AtLeaf("LargeSite").inuse_space,
            32 * kMiB);
}

}  // namespace
}  // namespace heapsift::test
