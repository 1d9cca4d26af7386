// No thread waits for another, wherever that one is stopped or abandoned.

#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

constexpr int64_t kBlockBytes = 100;

// What the stepper printed, and what its ledger says.
struct Stepped {
  explicit Stepped(const std::string& scenario, Environment environment = {}) {
    environment["HEAPSIFT_SAMPLE_BYTES"] = "1T";
    const ProfiledRun run(
        {.argv = {Runfile("tests/interruptions/stepper"), scenario},
         .environment = environment,
         .time_limit = std::chrono::seconds(240)});
    EXPECT_TRUE(run.outcome().ok()) << run.outcome();
    std::istringstream(run.outcome().out) >> interruptions >> victim_blocks >>
        bystander_blocks >> later_blocks;
    profile = OutsideDump(run.outcome().pid).Read();
    signal_dumps = FindProfiles(run.directory(), "signal").size();
  }

  void ExpectOthersExact() const {
    EXPECT_EQ(profile.Under("BystanderSite"),
              (Values{2 * bystander_blocks, 2 * bystander_blocks * kBlockBytes,
                      bystander_blocks, bystander_blocks * kBlockBytes}));
    EXPECT_EQ(profile.Under("LaterSite").inuse_objects, later_blocks);
  }

  void ExpectAllExact() const {
    ExpectOthersExact();
    EXPECT_EQ(profile.Under("VictimSite").inuse_objects, victim_blocks);
    EXPECT_EQ(profile.Comment("dropped samples"), "");
  }

  int64_t interruptions = 0;
  int64_t victim_blocks = 0;
  int64_t bystander_blocks = 0;
  int64_t later_blocks = 0;
  size_t signal_dumps = 0;
  Profile profile;
};

TEST(EveryPointTest, OthersRunOnWhileASampleOrAFreeIsStopped) {
  const Stepped run("stop_in_samples");
  EXPECT_GT(run.interruptions, 3000);
  run.ExpectAllExact();
}

TEST(EveryPointTest, OthersRunOnWhileADumpIsStopped) {
  const Stepped run("stop_in_dump");
  EXPECT_GT(run.interruptions, 3000);
  run.ExpectAllExact();
}

TEST(EveryPointTest, OthersDumpAfterDumpsAreAbandoned) {
  const Stepped run("abandon_dumps");
  EXPECT_EQ(run.interruptions, 100);
  run.ExpectAllExact();
}

TEST(EveryPointTest, AHandlerCanStopASessionThatAnotherThreadIsStarting) {
  const Stepped run("stop_in_sessions", Preload(ReplacementPath()));
  EXPECT_GT(run.interruptions, 500);
  EXPECT_EQ(run.profile.Under("LaterSite").inuse_objects, 1);
}

TEST(EveryPointTest, AJumpCostsAtMostTheBlockInHand) {
  const Stepped run("jump_out");
  EXPECT_GT(run.interruptions, 2000);
  run.ExpectOthersExact();
  // Those blocks are really lost, so they may count or not.
  EXPECT_LE(run.profile.Under("VictimSite").inuse_objects, run.interruptions);
}

TEST(EveryPointTest, AHandlerCanForkAnywhere) {
  const Stepped run("fork", {{"HEAPSIFT_EXIT_PROFILES", "none"}});
  EXPECT_GT(run.interruptions, 1000);
  run.ExpectAllExact();
}

TEST(EveryPointTest, TheDumpSignalCanLandAnywhere) {
  const Stepped run("signal_dumps",
                    {{"HEAPSIFT_DUMP_SIGNAL", "USR2"}, {"HEAPSIFT_KEEP", "0"}});
  EXPECT_GT(run.interruptions, 100);
  EXPECT_EQ(run.signal_dumps, run.interruptions);
  run.ExpectAllExact();
}

TEST(EveryPointTest, TimedDumpsComeOneAtATime) {
  const Stepped run("outlast_period",
                    {{"HEAPSIFT_DUMP_EVERY", "1ms"}, {"HEAPSIFT_KEEP", "0"}});
  EXPECT_EQ(run.interruptions, 1);
  run.ExpectAllExact();
}

}  // namespace
}  // namespace heapsift::test
