// Each process has its own profile and its own random numbers.

#include <set>
#include <string>

#include "gtest/gtest.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

Command Forker(const std::string& scenario, const std::string& call,
               const Environment& environment = {}) {
  return {.argv = {Runfile("tests/lifecycle/forker"), scenario, call},
          .environment = environment};
}

// _Fork runs no fork handlers.
class ForkCallTest : public testing::TestWithParam<std::string> {};

TEST_P(ForkCallTest, ParentAndChildWriteTheirOwnProfiles) {
  const ProfiledRun run(Forker("one_child", GetParam(), RecordEverything()));
  const Profile parent = run.ExitProfile();
  EXPECT_EQ(parent.AtLeaf("BeforeFork"), (Values{2, 2000, 2, 2000}));
  EXPECT_EQ(parent.AtLeaf("InParent"), (Values{1, 2000, 1, 2000}));
  EXPECT_EQ(parent.AtLeaf("InChild"), Values());

  const Profile child =
      ReadExitProfile(run.directory(), std::stoi(run.outcome().out));
  EXPECT_EQ(child.AtLeaf("BeforeFork"), (Values{2, 2000, 1, 1000}));
  EXPECT_EQ(child.AtLeaf("InParent"), Values());
  EXPECT_EQ(child.AtLeaf("InChild"), (Values{1, 3000, 1, 3000}));
}

TEST_P(ForkCallTest, AChildThatTookNoSampleWritesNothing) {
  const ProfiledRun run(Forker("idle_child", GetParam(), RecordEverything()));
  EXPECT_EQ(run.ExitProfile().AtLeaf("BeforeFork").alloc_objects, 1);
  EXPECT_EQ(FindProfiles(run.directory()).size(), 1);
}

// Each takes 150 +- 12 samples: eight agree by chance less than once in 10^10.
TEST_P(ForkCallTest, ChildrenSampleIndependently) {
  const ProfiledRun run(Forker("busy_twins", GetParam()));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  std::set<int64_t> estimates;
  for (const std::string& path : FindProfiles(run.directory())) {
    estimates.insert(ReadProfile(path).AtLeaf("InChild").alloc_space);
  }
  estimates.erase(0);  // The parent's, if it took a sample.
  EXPECT_GT(estimates.size(), 1);
}

TEST_P(ForkCallTest, AChildCannotWriteToItsParentsLedger) {
  const ProfiledRun run(
      Forker("no_ledger_in_child", GetParam(), RecordEverything()));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
}

TEST(ForkTest, AnIdleChildsLedgerHasEveryStackInUse) {
  const ScratchDirectory ledgers;
  const ProfiledRun run(
      Forker("large_parent", "fork",
             RecordEverything({{"HEAPSIFT_LEDGER_DIR", ledgers.path()},
                               {"HEAPSIFT_OUTPUT", "/dev/null/nowhere"}})));
  const Profile child =
      OutsideDump(LedgerOf(ledgers.path(), std::stoi(run.outcome().out)))
          .Read();
  EXPECT_EQ(child.AtLeaf("InParent").inuse_space, 2000);
  EXPECT_EQ(child.Comment("ledger full"), "");
}

INSTANTIATE_TEST_SUITE_P(Fork, ForkCallTest, testing::Values("fork", "_Fork"),
                         [](const auto& info) { return info.param; });

// With the parent's countdown, all forty children would be sampled, or none.
TEST(ForkTest, ChildrenDrawANewFirstInterval) {
  const ProfiledRun run(Forker("coin_toss_twins", "fork"));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  const size_t profiles = FindProfiles(run.directory()).size();
  EXPECT_GT(profiles, 1);
  EXPECT_LT(profiles, 40);
}

TEST(ForkTest, IsSafeWhileOtherThreadsSample) {
  const ProfiledRun run(Forker("under_load", "fork", RecordEverything()));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(FindProfiles(run.directory()).size(), 51);
  EXPECT_EQ(run.outcome().err, "");
}

}  // namespace
}  // namespace heapsift::test
