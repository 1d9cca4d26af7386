// Hooks work before constructors, after destructors and during exit.

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

constexpr Values kInMain = {1, 300, 1, 300};

Command Scenario(const std::string& name,
                 const Environment& environment = RecordEverything()) {
  return {.argv = {Runfile("tests/lifecycle/start_and_exit"), name},
          .environment = environment};
}

TEST(StartTest, RecordsAllThatAnEarlierConstructorAllocates) {
  for (const char* method : {"cfi", "fp", "libunwind"}) {
    SCOPED_TRACE(method);
    const ProfiledRun run(
        Scenario("ordinary",
                 RecordEverything({{"HEAPSIFT_STACKTRACE_METHOD", method}})));
    // main frees one small block, and the library's destructor the other.
    constexpr int64_t kKept = 64 << 20;
    EXPECT_EQ(run.ExitProfile().AtLeaf("EarlyConstructor"),
              (Values{4, kKept + 1200, 2, kKept}));
  }
}

TEST(StartTest, SamplesAnEarlierConstructorAtTheDefaultInterval) {
  const Profile profile = ProfiledRun(Scenario("ordinary", {})).ExitProfile();
  EXPECT_GE(profile.AtLeaf("EarlyConstructor").inuse_space, 60 << 20);
}

// Without this order, the two tests above would prove nothing.
TEST(StartTest, TheLinkedLibraryIsConstructedBeforeOurs) {
  const ProfiledRun run(Scenario("ordinary", {{"LD_DEBUG", "files"}}));
  EXPECT_THAT(
      run.outcome().err,
      testing::ContainsRegex("calling init: [^\n]*libearly.so\n.*calling init: "
                             "[^\n]*libheapsift.so"));
}

TEST(StartTest, AllocatingBeforeLibcIsSetUpLosesNoOption) {
  const Profile profile = ProfiledRun(Scenario("before_libc")).ExitProfile();
  EXPECT_EQ(profile.period, 1);
  EXPECT_EQ(profile.AtLeaf("InMain"), kInMain);
}

TEST(StartTest, EarlierForkHandlersMayAllocate) {
  const ProfiledRun run(Scenario("fork"));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(FindProfiles(run.directory()).size(), 2);
}

TEST(ExitTest, DestructorsAndExitHandlersAreServed) {
  const ProfiledRun run(Scenario("ordinary"));
  const Profile profile = run.ExitProfile();
  EXPECT_EQ(profile.AtLeaf("InExitHandler"), (Values{1, 500, 1, 500}));
  EXPECT_EQ(profile.AtLeaf("InThreadDestructor"), (Values{1, 700, 1, 700}));
  EXPECT_EQ(run.outcome().out, "destroyed\n");
  EXPECT_EQ(run.outcome().err, "");
}

TEST(ExitTest, KeepsTheStatus) {
  const ProfiledRun run(Scenario("exit_with_status"));
  EXPECT_EQ(run.outcome().exit_code, 42);
  EXPECT_EQ(
      ReadExitProfile(run.directory(), run.outcome().pid).AtLeaf("InMain"),
      kInMain);
}

TEST(ExitTest, WritesTheProfileFromTheSmallestStack) {
  EXPECT_EQ(ProfiledRun(Scenario("exit_on_the_smallest_stack"))
                .ExitProfile()
                .AtLeaf("InMain"),
            kInMain);
}

TEST(ExitTest, WritesTheProfileWhileOtherThreadsAllocate) {
  for (int round = 0; round < 10; ++round) {
    ASSERT_EQ(ProfiledRun(Scenario("exit_while_threads_allocate"))
                  .ExitProfile()
                  .AtLeaf("InMain"),
              kInMain);
  }
}

// The signal lands at a different instruction in each round. A dump takes no
// lock, so it does not matter what the interrupted code was holding.
TEST(ExitTest, ExitInASignalHandlerInsideMallocStillWritesTheProfile) {
  for (int round = 0; round < 40; ++round) {
    const ProfiledRun run(Scenario("exit_in_signal_handler"));
    ASSERT_TRUE(run.outcome().ok()) << run.outcome();
    ASSERT_EQ(run.ExitProfile().AtLeaf("InMain"), kInMain) << run.outcome();
  }
}

}  // namespace
}  // namespace heapsift::test
