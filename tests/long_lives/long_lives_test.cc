// A leak that starts late in a process's life still has its name.

#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

constexpr int64_t kLeakBytes = 200 << 20;
constexpr int64_t kChurnBytes = 16 << 20;

Command OldTimer(const std::string& scenario, Environment environment) {
  return {.argv = {Runfile("tests/long_lives/old_timer"), scenario},
          .environment = std::move(environment)};
}

TEST(LongLivesTest, StacksWithNothingInUseMakeRoom) {
  // A lower cap only keeps the profile small enough for pprof to be quick.
  const Profile profile =
      ProfiledRun(OldTimer("stacks", {{"HEAPSIFT_MAX_MEMORY", "8M"}}))
          .ExitProfile();
  EXPECT_EQ(profile.Under("LateLeak").inuse_space, kLeakBytes);
  EXPECT_NEAR(profile.Total().alloc_space, (kChurnBytes << 20) + kLeakBytes,
              kChurnBytes);
}

TEST(LongLivesTest, UnloadedModulesGiveTheirIdsBack) {
  const Profile profile =
      ProfiledRun(OldTimer("plugins",
                           {{"PLUGIN", Runfile("tests/long_lives/plugin.so")}}))
          .ExitProfile();
  EXPECT_EQ(profile.AtLeaf("PluginLeak").inuse_space, kLeakBytes);
  EXPECT_EQ(profile.Comment("frames in modules that could not be recorded"),
            "");
  EXPECT_NEAR(profile.Total().alloc_space, 20'000 * kChurnBytes + kLeakBytes,
              8 * kChurnBytes);
}

TEST(LongLivesTest, SessionsDoNotChangeTheAgeOfABlock) {
  const ScratchDirectory directory;
  const Process process(Profiled(
      OldTimer("sessions", Preload(ReplacementPath())), directory.path()));
  ASSERT_TRUE(WaitUntil([&] { return !process.out().empty(); }));
  const std::string file = directory.Path("old.pb.gz");
  OutputOf(
      {.argv = {Runfile("cli/heapsift"), "dump", std::to_string(process.pid()),
                "--older-than", "1s", "-o", file}});
  EXPECT_EQ(ReadProfile(file).Under("LateLeak").inuse_space, kLeakBytes);
}

}  // namespace
}  // namespace heapsift::test
