// What each unwinding method records.

#include <algorithm>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::_;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Profile ProfileOf(const std::string& program, const std::string& method,
                  Environment environment = {}) {
  environment["HEAPSIFT_STACKTRACE_METHOD"] = method;
  const ProfiledRun run({.argv = {Runfile("tests/profile/" + program)},
                         .environment = RecordEverything(environment)});
  EXPECT_EQ(run.outcome().err, "");
  return run.ExitProfile();
}

// The one stack that has `function` in it.
std::vector<std::string> StackWith(const Profile& profile,
                                   const std::string& function) {
  const std::vector<Sample> samples = profile.SamplesUnder(function);
  EXPECT_EQ(samples.size(), 1) << function;
  return samples.at(0).Functions();
}

class MethodTest : public testing::TestWithParam<std::string> {
 protected:
  // Only fp is given frame pointers.
  static Profile Record(const Environment& environment = {}) {
    return ProfileOf(
        GetParam() == "fp" ? "call_chain_with_frame_pointers" : "call_chain",
        GetParam(), environment);
  }
};

TEST_P(MethodTest, RecordsFromTheCallerOfMallocToTheEntryPoint) {
  // The fifth frame is a local function of glibc, which is stripped.
  EXPECT_THAT(StackWith(Record(), "Leaf"),
              ElementsAre("Leaf", "Middle", "Outer", "main", _,
                          HasSubstr("__libc_start_main"), "_start"));
}

TEST_P(MethodTest, PassesThroughGlibc) {
  const Profile profile = Record();
  EXPECT_THAT(
      StackWith(profile, "CallsStrdup"),
      ElementsAre(HasSubstr("strdup"), "CallsStrdup", "main", _, _, "_start"));
  EXPECT_THAT(StackWith(profile, "Compare"),
              testing::IsSupersetOf({"CallsQsort", "main", "_start"}));
}

TEST_P(MethodTest, NeverShowsOurOwnFrames) {
  const Profile profile = Record();
  for (const Sample& sample : profile.samples) {
    for (const Frame& frame : sample.frames) {
      if (frame.mapping_id == 0) continue;
      EXPECT_NE(profile.mappings.at(frame.mapping_id).file, ShimPath())
          << testing::PrintToString(sample.Functions());
    }
  }
}

TEST_P(MethodTest, MarksAStackThatIsCutAtTheMaximumDepth) {
  const auto expect_cut_at = [](size_t depth, const Profile& profile) {
    std::vector<std::string> expected(depth, "Recurse");
    expected.emplace_back("[truncated]");
    EXPECT_EQ(StackWith(profile, "Recurse"), expected);
    EXPECT_NE(profile.Comment("complete stacks"), "100.0%");
  };
  expect_cut_at(128, Record());
  expect_cut_at(5, Record({{"HEAPSIFT_MAX_DEPTH", "5"}}));
}

TEST_P(MethodTest, RecordsADeepStackWholeWhenAllowed) {
  const std::vector<std::string> stack =
      StackWith(Record({{"HEAPSIFT_MAX_DEPTH", "1024"}}), "Recurse");
  EXPECT_EQ(std::count(stack.begin(), stack.end(), "Recurse"), 301);
  EXPECT_EQ(stack.back(), "_start");
}

INSTANTIATE_TEST_SUITE_P(Stacks, MethodTest,
                         testing::Values("cfi", "fp", "libunwind"),
                         [](const auto& info) { return info.param; });

TEST(StacksTest, CfiCompletesEveryStackOnEveryThread) {
  const Profile profile =
      ProfileOf("call_chain", "cfi", {{"HEAPSIFT_MAX_DEPTH", "1024"}});
  EXPECT_THAT(StackWith(profile, "OnThread"), Not(Contains("[unwind failed]")));
  EXPECT_EQ(profile.Comment("complete stacks"), "100.0%");
}

TEST(StacksTest, FpWithoutFramePointersStillHasTheLeaf) {
  EXPECT_EQ(ProfileOf("call_chain", "fp").AtLeaf("Leaf"),
            (Values{1, 1000, 1, 1000}));
}

TEST(StacksTest, NoneKeepsTheTotals) {
  const Profile profile = ProfileOf("call_chain", "none");
  for (const Sample& sample : profile.samples) {
    EXPECT_THAT(sample.Functions(), ElementsAre("[no stack]"));
  }
  EXPECT_EQ(profile.Total(), ProfileOf("call_chain", "cfi").Total());
}

}  // namespace
}  // namespace heapsift::test
