// The host sees only the allocator, even when the profiler is in trouble.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// The methods that the promise covers.
constexpr const char* kOwnMethods[] = {"cfi", "fp", "none"};

Command Host(const std::string& scenario, Environment environment = {},
             const std::function<void()>& before_exec = {}) {
  // Also in the run without us, since the host prints its environment.
  environment.emplace("HEAPSIFT_EXIT_PROFILES", "all");
  return {.argv = {Runfile("tests/library/host"), scenario},
          .environment = environment,
          .before_exec = before_exec};
}

// Makes the profiler print both at start and at exit.
Environment Noisy() {
  return RecordEverything({{"HEAPSIFT_MAX_DEPTH", "deep"},
                           {"HEAPSIFT_OUTPUT", "/dev/null/profiles"}});
}

void BreakStderrPipe() {
  int ends[2];
  if (pipe(ends) != 0) _exit(126);
  dup2(ends[1], STDERR_FILENO);
  close(ends[0]);
  close(ends[1]);
}

void LimitFileSize(rlim_t bytes) {
  const rlimit limit = {bytes, bytes};
  if (setrlimit(RLIMIT_FSIZE, &limit) != 0) _exit(126);
}

void ExpectSameStateAsWithoutTheShim(const Command& command) {
  const ProfiledRun run(command);
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(run.outcome().out, HasSubstr("Threads:\t1\n"));
  EXPECT_EQ(run.outcome().out, OutputOf(command));
}

TEST(NoHarmTest, LeavesNoThreadDescriptorOrHandler) {
  ExpectSameStateAsWithoutTheShim(Host("print_state"));
  for (const char* method : kOwnMethods) {
    SCOPED_TRACE(method);
    ExpectSameStateAsWithoutTheShim(
        Host("print_state",
             RecordEverything({{"HEAPSIFT_STACKTRACE_METHOD", method}})));
  }
}

TEST(NoHarmTest, LeavesErrnoAlone) {
  for (const Command& command :
       {Host("watch_errno"), Host("watch_errno", RecordEverything()),
        Host("watch_errno",
             RecordEverything({{"HEAPSIFT_STACKTRACE_METHOD", "fp"}})),
        Host("watch_errno",
             RecordEverything({{"HEAPSIFT_STACKTRACE_METHOD", "libunwind"}})),
        Host("watch_errno", RecordEverything({{"HEAPSIFT_MAX_MEMORY", "1M"}})),
        Host("watch_errno", Noisy(), BreakStderrPipe)}) {
    const ProfiledRun run(command);
    EXPECT_TRUE(run.outcome().ok())
        << testing::PrintToString(command.environment) << run.outcome();
  }
}

TEST(NoHarmTest, UsesUnder2KiBOfTheCallersStack) {
  for (const char* method : kOwnMethods) {
    for (const char* interval : {"1", "512K"}) {
      const ProfiledRun run(
          Host("measure_stack", {{"HEAPSIFT_STACKTRACE_METHOD", method},
                                 {"HEAPSIFT_SAMPLE_BYTES", interval}}));
      ASSERT_TRUE(run.outcome().ok()) << run.outcome();
      EXPECT_LT(std::stoi(run.outcome().out), 2048)
          << method << " at " << interval;
    }
  }
}

TEST(NoHarmTest, TheOtherLibrariesLeaveNoTraceEither) {
  for (const Environment& preload :
       {Preload(ReplacementPath()), Preload(ShimPath(), kJemalloc)}) {
    SCOPED_TRACE(preload.at("LD_PRELOAD"));
    const Environment environment = RecordEverything(preload);
    EXPECT_EQ(ProfiledRun(Host("print_state", environment)).outcome().out,
              OutputOf(Host("print_state", RecordEverything())));
    const ProfiledRun run(Host("watch_errno", environment));
    EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  }
}

void ExpectOneMessage(const ProfiledRun& run, const std::string& path,
                      const std::string& cause) {
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(Lines(run.outcome().err),
              ElementsAre(AllOf(StartsWith("heapsift:"), HasSubstr(path),
                                HasSubstr(cause))));
}

TEST(OutputFaultTest, NamesADirectoryThatCannotBeMade) {
  const ProfiledRun run(
      Host("allocate", {{"HEAPSIFT_OUTPUT", "/dev/null/profiles"}}));
  ExpectOneMessage(run, "/dev/null/profiles", "Not a directory");
}

TEST(OutputFaultTest, NamesADirectoryThatCannotBeWritten) {
  const ScratchDirectory output;
  ASSERT_EQ(chmod(output.path().c_str(), 0555), 0);
  const ProfiledRun run(
      Host("drop_privileges", {{"HEAPSIFT_OUTPUT", output.path()}}));
  ExpectOneMessage(run, output.path(), "Permission denied");
}

TEST(OutputFaultTest, AFileSizeLimitCausesNoSignalAndLeavesNoPartialFile) {
  // Enough for the messages, since stderr is a file too, but not the profile.
  const ProfiledRun run(
      Host("watch_errno", RecordEverything(), [] { LimitFileSize(400); }));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(Lines(run.outcome().err),
              ElementsAre(AllOf(HasSubstr("cannot create a ledger"),
                                HasSubstr("File too large")),
                          AllOf(HasSubstr(run.directory()),
                                HasSubstr("File too large"))));
  EXPECT_THAT(ListDirectory(run.directory()), IsEmpty());
}

TEST(OutputFaultTest, AFileSizeLimitOnStderrCausesNoSignal) {
  const ProfiledRun run(Host("allocate", Noisy(), [] { LimitFileSize(0); }));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
}

TEST(OutputFaultTest, ABrokenStderrPipeCausesNoSignal) {
  ExpectSameStateAsWithoutTheShim(
      Host("print_state", Noisy(), BreakStderrPipe));
}

TEST(OutputFaultTest, ABrokenStderrPipeLeavesNoBlockedSignalPending) {
  ExpectSameStateAsWithoutTheShim(Host("print_state", Noisy(), [] {
    BreakStderrPipe();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
  }));
}

// The profile is then opened as descriptor 2.
TEST(OutputFaultTest, WithStderrClosedNoMessageEndsUpInTheProfile) {
  const ProfiledRun run(Host("allocate", {{"HEAPSIFT_VERBOSE", "1"}},
                             [] { close(STDERR_FILENO); }));
  EXPECT_EQ(run.ExitProfile().AtLeaf("Allocate").inuse_objects, 1);
}

}  // namespace
}  // namespace heapsift::test
