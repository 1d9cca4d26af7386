// Signals, jumps and the scheduler, at moments of their own choosing.

#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

Command Interrupter(const std::string& scenario, Environment environment = {}) {
  return {.argv = {Runfile("tests/interruptions/interrupter"), scenario},
          .environment = std::move(environment)};
}

TEST(RealInterruptionsTest, ACollectorCanAllocateWhileTheWorldIsStopped) {
  for (const Environment& environment : {Environment{}, RecordEverything()}) {
    const ProfiledRun run(Interrupter("stop_the_world", environment));
    EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  }
}

TEST(RealInterruptionsTest, NoCallBlocksForAPreemptedThread) {
  const ProfiledRun run(Interrupter("preempt", RecordEverything()));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  // Of 990 tries. A lock would block in most; a page fault can in a few.
  EXPECT_LT(std::stoi(run.outcome().out), 10);
}

TEST(RealInterruptionsTest, ALeakIsSeenAfterJumpsOutOfTheAllocator) {
  for (const char* scenario : {"jump", "jump_then_thread"}) {
    const ProfiledRun run(Interrupter(scenario));
    // Five standard errors of 400 samples.
    EXPECT_NEAR(run.ExitProfile().Under("LeakAfterwards").inuse_space,
                200 << 20, 50 << 20)
        << scenario;
  }
}

}  // namespace
}  // namespace heapsift::test
