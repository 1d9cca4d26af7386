// The C API, and changes of the interval.

#include <cerrno>
#include <cmath>
#include <cstring>
#include <map>

#include "absl/strings/str_split.h"
#include "tests/harness/allocators.h"
#include "tests/ledger/actor_test.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

using Results = std::map<std::string, std::string>;

Results ParseResults(const Outcome& outcome) {
  EXPECT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(outcome.err, "");
  Results results;
  for (const std::string& line : Lines(outcome.out)) {
    results.insert(absl::StrSplit(line, absl::MaxSplits(' ', 1)));
  }
  return results;
}

void ExpectNumbers(const Results& results,
                   const std::map<std::string, int>& numbers) {
  for (const auto& [name, number] : numbers) {
    EXPECT_EQ(results.at(name), std::to_string(number)) << name;
  }
}

TEST(CApiTest, WithoutTheLibraryEveryCallSaysSo) {
  const Results results =
      ParseResults(RunCommand({.argv = {Runfile("tests/ledger/c_caller")}}));
  ExpectNumbers(results, {{"set", ENOSYS},
                          {"get", ENOSYS},
                          {"dump", ENOSYS},
                          {"dump_unnamed", ENOSYS},
                          {"errno", EDOM},
                          {"dlerror", 0},
                          {"live", 0},
                          {"interval", 0}});
  EXPECT_EQ(results.at("path"), "");
}

TEST(CApiTest, WorksWithEachLibrary) {
  for (const Environment& preload :
       {Preload(ShimPath()), Preload(ReplacementPath()),
        Preload(ShimPath(), kJemalloc)}) {
    SCOPED_TRACE(preload.at("LD_PRELOAD"));
    Command command = {.argv = {Runfile("tests/ledger/c_caller")},
                       .environment = preload};
    // So that nothing from before main is in the totals.
    command.environment["HEAPSIFT_SAMPLE_BYTES"] = "0";
    const ProfiledRun run(command);
    const Results results = ParseResults(run.outcome());
    ExpectNumbers(results, {{"too_large", EINVAL},
                            {"set", 0},
                            {"get", 0},
                            {"dump", 0},
                            {"dump_short", 0},
                            {"dump_unnamed", 0},
                            {"errno", EDOM},
                            {"live", 3000},
                            {"peak", 5000},
                            {"allocated", 8000},
                            {"samples", 2},
                            {"interval", 1}});
    const std::vector<std::string> paths = FindProfiles(run.directory(), "api");
    ASSERT_THAT(paths, SizeIs(3));
    EXPECT_EQ(results.at("path"), paths[0]);
    EXPECT_EQ(results.at("short_path"), paths[1].substr(0, 3));
    EXPECT_EQ(results.at("beyond"), "xxx");
    EXPECT_EQ(ReadProfile(paths[0]).AtLeaf("CSite"),
              (Values{2, 8000, 1, 3000}));
  }
}

using IntervalTest = ActorTest;

// Within six standard errors.
void ExpectEstimate(int64_t estimate, int64_t truth, double interval) {
  EXPECT_NEAR(estimate, truth, 6 * std::sqrt(truth * interval));
}

TEST_F(IntervalTest, EstimatesStayUnbiasedAcrossRetunes) {
  const Outcome outcome =
      Run("first=16M hold=16M interval=32K second=64M interval=1K third=16M "
          "release",
          {{"HEAPSIFT_SAMPLE_BYTES", "4K"}});
  const Profile profile = ReadExitProfile(output(), outcome.pid);
  ExpectEstimate(profile.AtLeaf("FirstSite").inuse_space, 16 * kMiB, 4096);
  ExpectEstimate(profile.AtLeaf("SecondSite").inuse_space, 64 * kMiB, 32768);
  ExpectEstimate(profile.AtLeaf("ThirdSite").inuse_space, 16 * kMiB, 1024);
  // A free takes away the weight that its block was given.
  ExpectEstimate(profile.AtLeaf("HoldSite").alloc_space, 16 * kMiB, 4096);
  EXPECT_EQ(profile.AtLeaf("HoldSite").inuse_space, 0);
  EXPECT_EQ(profile.Comment("paused"), "");
}

TEST_F(IntervalTest, EstimatesStayUnbiasedAcrossARetuneFromOutside) {
  // The thread notices somewhere inside the second step.
  const Process actor(Actor("first=16M idle first=48M second=16M",
                            {{"HEAPSIFT_SAMPLE_BYTES", "32K"}}));
  AwaitWaiting(actor);
  OutputOf({.argv = {Runfile("cli/heapsift"), "set",
                     std::to_string(actor.pid()), "--sample-bytes", "1"}});
  Finish(actor);
  const Profile profile = ReadExitProfile(output(), actor.pid());
  ExpectEstimate(profile.AtLeaf("FirstSite").inuse_space - 32 * kMiB, 32 * kMiB,
                 32768);
  EXPECT_EQ(profile.AtLeaf("SecondSite").inuse_space, 16 * kMiB);
}

TEST_F(IntervalTest, APauseIsStatedAndFreesStillCount) {
  const Outcome outcome =
      Run("hold=1M interval=0 second=1M release sleep_ms=100 dump interval=1 "
          "third=1M",
          RecordEverything());
  const Profile during = ReadProfile(Lines(outcome.out).at(0));
  EXPECT_THAT(during.Comment("paused"), HasSubstr("still paused"));
  EXPECT_GE(std::stod(during.Comment("paused")), 0.1);

  const Profile after = ReadExitProfile(output(), outcome.pid);
  EXPECT_THAT(after.Comment("paused"), Not(HasSubstr("still paused")));
  EXPECT_GE(std::stod(after.Comment("paused")), 0.1);
  EXPECT_EQ(after.AtLeaf("HoldSite"), (Values{1024, kMiB, 0, 0}));
  EXPECT_EQ(after.AtLeaf("SecondSite"), Values());
  EXPECT_EQ(after.AtLeaf("ThirdSite").inuse_space, kMiB);
}

}  // namespace
}  // namespace heapsift::test
