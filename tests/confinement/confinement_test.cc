// A host that confines itself lives as it does without us, and keeps its
// profile.

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/confinement/filters.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kLeakBytes = 64 << 20;

Command Prisoner(const std::string& scenario, Environment environment = {}) {
  return {.argv = {Runfile("tests/confinement/prisoner"), scenario},
          .environment = std::move(environment)};
}

void ExpectQuietSuccess(const Outcome& outcome) {
  EXPECT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(outcome.err, "");
}

void ExpectLeakInLedger(const std::string& ledger) {
  const Profile profile = OutsideDump(ledger).Read();
  EXPECT_EQ(profile.AtLeaf("LeakInside").inuse_space, kLeakBytes);
  EXPECT_GE(profile.Under("main").inuse_space, kLeakBytes);
}

void ExpectLeakInLedger(const ProfiledRun& run) {
  ExpectLeakInLedger(std::to_string(run.outcome().pid));
}

class FilterTest : public testing::TestWithParam<const char*> {};

TEST_P(FilterTest, TheHostLivesAndItsLedgerHasTheProfile) {
  for (const Environment& environment :
       {Environment{}, RecordEverything(),
        Environment{{"HEAPSIFT_STACKTRACE_METHOD", "libunwind"},
                    {"HEAPSIFT_DUMP_GROWTH", "32M"},
                    {"HEAPSIFT_GUARD_EVERY", "1"}}}) {
    SCOPED_TRACE(testing::PrintToString(environment));
    const ProfiledRun run(Prisoner(GetParam(), environment));
    ExpectQuietSuccess(run.outcome());
    EXPECT_THAT(FindProfiles(run.directory()), IsEmpty());
    ExpectLeakInLedger(run);
  }
}

INSTANTIATE_TEST_SUITE_P(Filters, FilterTest,
                         testing::Values("kill", "trap", "errno", "seccomp",
                                         "raw_prctl", "handle", "mild",
                                         "threads", "fork", "strict"),
                         [](const auto& info) { return info.param; });

TEST(ConfinementTest, ANamedOutputGetsTheExitProfileIfTheFilterAllows) {
  const ProfiledRun mild(Prisoner("mild", {{"HEAPSIFT_OUTPUT", "."}}));
  EXPECT_EQ(mild.ExitProfile().Under("LeakInside").inuse_space, kLeakBytes);
  const ProfiledRun harsh(Prisoner("kill", {{"HEAPSIFT_OUTPUT", "."}}));
  ExpectQuietSuccess(harsh.outcome());
  ExpectLeakInLedger(harsh);
}

TEST(ConfinementTest, ACrashUnderAFilterLeavesTheProfile) {
  const ProfiledRun run(Prisoner("crash"));
  EXPECT_EQ(run.outcome().signal, SIGILL);
  ExpectLeakInLedger(run);
}

TEST(ConfinementTest, ALedgerThatMayNotGrowGetsItsRoomBeforehand) {
  const ProfiledRun run(Prisoner("many_stacks"));
  ExpectQuietSuccess(run.outcome());
  EXPECT_EQ(OutsideDump(run.outcome().pid)
                .Read()
                .Under("LeakFromEachDepth")
                .inuse_objects,
            100);
}

TEST(ConfinementTest, AnUnseenFilterEndsOurCallsAtItsFirstRefusal) {
  ExpectQuietSuccess(ProfiledRun(Prisoner("unseen")).outcome());
}

TEST(ConfinementTest, WhatIsNoFilterLeavesTheExitProfile) {
  for (const char* scenario : {"fail_to_install", "no_tsc"}) {
    EXPECT_EQ(ProfiledRun(Prisoner(scenario))
                  .ExitProfile()
                  .Under("LeakInside")
                  .inuse_space,
              kLeakBytes)
        << scenario;
  }
}

TEST(ConfinementTest, AnExecutedProgramNeedsNoCallForOurSake) {
  const Outcome alone = RunCommand(Prisoner("forbid_each_call"));
  ASSERT_THAT(alone.out, HasSubstr(" " + std::to_string(SYS_execve) + " "));
  // A directory that is missing, and so takes more calls.
  EXPECT_EQ(ProfiledRun(Prisoner("forbid_each_call",
                                 {{"HEAPSIFT_OUTPUT", "new"},
                                  {"HEAPSIFT_VERBOSE", "1"},
                                  {"HEAPSIFT_STACKTRACE_METHOD", "cfi"}}))
                .outcome()
                .out,
            alone.out);
}

TEST(ConfinementTest, WrappedFunctionsBehaveAsTheyDid) {
  for (const char* scenario : {"free", "confined"}) {
    Command command = {
        .argv = {Runfile("tests/confinement/launcher"), scenario}};
    const Outcome alone = RunCommand(command);
    ASSERT_TRUE(alone.ok()) << alone;
    for (const std::string& library : {ShimPath(), ReplacementPath()}) {
      command.environment = Preload(library);
      const ProfiledRun run(command);
      ExpectQuietSuccess(run.outcome());
      EXPECT_EQ(run.outcome().out, alone.out) << scenario << " " << library;
    }
  }
}

TEST(ConfinementTest, ChildrenRunWhereTheKernelWipesNothingOnFork) {
  for (const int error : {EINVAL, 0}) {
    Command command = Prisoner("fork_without_handlers");
    command.before_exec = [error] {
      subject::Filter(SECCOMP_RET_ALLOW)
          .On({SYS_madvise}, SECCOMP_RET_ERRNO | error)
          .Install();
    };
    EXPECT_EQ(
        ProfiledRun(command).ExitProfile().Under("LeakInside").inuse_space,
        kLeakBytes)
        << error;
  }
}

TEST(MessagesTest, NoneGoesToTheClientOfAnInetdService) {
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
  Command command = Prisoner("mild", {{"HEAPSIFT_VERBOSE", "1"}});
  command.before_exec = [&] {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      dup2(ends[0], fd);
  };
  EXPECT_TRUE(ProfiledRun(command).outcome().ok());
  char byte = 0;
  EXPECT_EQ(read(ends[1], &byte, 1), -1);
  for (const int end : ends) close(end);
}

TEST(DirectoriesTest, ADeletedWorkingDirectoryStaysDeleted) {
  for (const Environment& environment :
       {Environment{}, Environment{{"HEAPPROFILE", "heap"}}}) {
    const ProfiledRun run(Prisoner("delete_directory", environment));
    EXPECT_TRUE(run.outcome().ok()) << run.outcome();
    EXPECT_THAT(run.outcome().err, HasSubstr("cannot write profiles"));
    EXPECT_FALSE(std::filesystem::exists(run.directory()));
  }
}

TEST(DirectoriesTest, ALiteralTildeGetsAMessageAndNoDirectory) {
  for (const char* variable :
       {"HEAPSIFT_OUTPUT", "HEAPSIFT_LEDGER_DIR", "HEAPPROFILE"}) {
    const ProfiledRun run(Prisoner("fail_to_install", {{variable, "~/heap"}}));
    EXPECT_THAT(run.outcome().err, HasSubstr("in place of ~"));
    EXPECT_FALSE(std::filesystem::exists(run.directory() + "/~"));
    EXPECT_EQ(run.ExitProfile().Under("LeakInside").inuse_space, kLeakBytes);
  }
}

class JailTest : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "chroot needs root";
  }

  ScratchDirectory jail_;
  ScratchDirectory ledgers_;
};

TEST_F(JailTest, StaysEmptyAndTheLedgerHasTheProfile) {
  for (const char* output : {"", "named"}) {
    const ProfiledRun run(
        Prisoner("jail", {{"JAIL", jail_.path()},
                          {"HEAPSIFT_OUTPUT", output},
                          {"HEAPSIFT_LEDGER_DIR", ledgers_.path()}}));
    ExpectQuietSuccess(run.outcome());
    EXPECT_THAT(ListDirectory(jail_.path()), IsEmpty());
    ExpectLeakInLedger(LedgerOf(ledgers_.path(), run.outcome().pid));
  }
}

TEST_F(JailTest, ADaemonStartedInTheRootWritesNothingThere) {
  Command command = Prisoner("jail", {{"JAIL", jail_.path()}});
  command.directory = "/";
  ExpectQuietSuccess(ProfiledRun(command).outcome());
  EXPECT_THAT(ListDirectory(jail_.path()), IsEmpty());
}

TEST_F(JailTest, ANamedDirectoryThatIsThereGetsTheProfile) {
  std::filesystem::create_directory(jail_.Path("profiles"));
  const ProfiledRun run(Prisoner(
      "jail", {{"JAIL", jail_.path()}, {"HEAPSIFT_OUTPUT", "/profiles"}}));
  ExpectQuietSuccess(run.outcome());
  EXPECT_EQ(ReadExitProfile(jail_.Path("profiles"), run.outcome().pid)
                    .Total()
                    .inuse_space /
                kLeakBytes,
            1);
}

}  // namespace
}  // namespace heapsift::test
