// Fibers, unusual threads, and the system calls that a walk makes.

#include "tests/unwinders/unwinder_test.h"

namespace heapsift::test {
namespace {

using testing::IsEmpty;
using testing::Not;

TEST_P(OwnMethodTest, NeverTrustsAFibersStack) {
  for (const char* scenario : {"reused_fiber", "fiber_under_thread"}) {
    SCOPED_TRACE(scenario);
    const Profile profile = Record("stacks", {scenario});
    ExpectStacks(profile, {"FiberWork"});
    ExpectStacks(profile, {"BaitAsFrameAddress", kUnwindFailed});
  }
}

TEST_P(OwnMethodTest, StaysInsideAThreadsUnusualStack) {
  for (const char* scenario : {"own_stack", "no_guard_page"}) {
    SCOPED_TRACE(scenario);
    const Profile profile = Record("stacks", {scenario});
    ExpectStacks(profile, {"Leaf", "Work", "ThreadEntry"});
    ExpectStacks(profile, {"BaitAsFrameAddress", kUnwindFailed});
  }
}

TEST_P(OwnMethodTest, FitsTheSmallestThreadAndAFiberOfOnePage) {
  const Profile profile = Record("stacks", {"small_stacks"});
  ExpectStacks(profile, {"Work", "ThreadEntry"});
  ExpectStacks(profile, {"FiberWork"});
}

TEST_P(OwnMethodTest, WalksWhileAThreadExits) {
  const Profile profile = Record("stacks", {"thread_exit"});
  ExpectStacks(profile, {"LocalDestructor", "ThreadEntry"});
  ExpectStacks(profile, {"ThreadLocalDestructor", "__call_tls_dtors"});
  ExpectStacks(profile, {"KeyDestructor"});
  EXPECT_EQ(profile.AtLeaf("KeyDestructor").alloc_objects, 40);
}

// The system calls of the allocating thread in the last round of `subject`.
Names CallsInLastRound(const Command& subject) {
  const ScratchDirectory directory;
  Command traced = {.argv = {"strace", "-f", "-o", directory.Path("trace")},
                    .directory = directory.path()};
  for (const auto& [name, value] : subject.environment) {
    traced.argv.push_back("-E" + name);
    traced.argv.back().append("=").append(value);
  }
  traced.argv.insert(traced.argv.end(), subject.argv.begin(),
                     subject.argv.end());
  OutputOf(traced);

  Names calls;
  std::string thread;  // Empty between rounds.
  int rounds = 0;
  for (const std::string& line : Lines(ReadFile(directory.Path("trace")))) {
    if (line.find("round begins") != std::string::npos) {
      thread = line.substr(0, line.find(' ') + 1);
      calls.clear();
    } else if (line.find("round ends") != std::string::npos) {
      thread.clear();
      ++rounds;
    } else if (!thread.empty() && line.starts_with(thread) &&
               line.find("access resumed") == std::string::npos) {
      calls.push_back(line);
    }
  }
  EXPECT_EQ(rounds, 2);
  return calls;
}

TEST_P(OwnMethodTest, MakesNoSystemCallOnAThreadsOwnStack) {
  for (const char* scenario :
       {"rounds", "rounds_on_thread", "rounds_on_own_stack", "deep_rounds",
        "deep_rounds_on_thread"}) {
    Command command = Subject("stacks", {scenario});
    // Or a slow run would see its look at RSS.
    command.environment["HEAPSIFT_LEDGER_DIR"] = "off";
    EXPECT_THAT(CallsInLastRound(command), IsEmpty()) << scenario;
  }
}

TEST_P(OwnMethodTest, SamplesEveryCallOfADeepStack) {
  const Profile profile = Record("stacks", {"deep_rounds"});
  ExpectStacks(profile, {"MarkedRounds", "Descend", kTruncated});
  EXPECT_EQ(profile.Under("MarkedRounds").alloc_objects, 1000);
}

TEST_P(OwnMethodTest, ProbesAFiberOnlyForSampledCalls) {
  Command command = Subject("stacks", {"rounds_on_fiber"});
  EXPECT_THAT(CallsInLastRound(command), Not(IsEmpty()));
  command.environment["HEAPSIFT_SAMPLE_BYTES"] = "1024G";
  EXPECT_THAT(CallsInLastRound(command), IsEmpty());
}

}  // namespace
}  // namespace heapsift::test
