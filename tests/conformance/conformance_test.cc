// Under the shim, the allocation functions behave as they do without it.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

// The number of operator pairs that the subject programs loop over.
constexpr int kOperatorPairs = 12;

std::string Subject(const std::string& name) {
  return Runfile("tests/conformance/" + name);
}

// The libraries and options that the conformance program runs under.
struct Configuration {
  std::string name;
  Environment environment;
};

void PrintTo(const Configuration& configuration, std::ostream* stream) {
  *stream << configuration.name;
}

std::vector<Configuration> Configurations() {
  return {
      // The control: it shows that the program asks only what glibc does.
      {"glibc", {{"LD_PRELOAD", ""}}},
      {"shim", {}},
      {"shim_recording_everything", RecordEverything()},
      {"shim_recording_nothing", {{"HEAPSIFT_SAMPLE_BYTES", "0"}}},
  };
}

void ExpectSilentSuccess(const std::vector<std::string>& argv,
                         const Configuration& configuration) {
  const ProfiledRun run(
      {.argv = argv, .environment = configuration.environment});
  EXPECT_TRUE(run.outcome().ok() && run.outcome().err.empty())
      << argv.back() << ": " << run.outcome();
}

class ConformanceTest : public testing::TestWithParam<Configuration> {};

TEST_P(ConformanceTest, HasTheEdgeBehaviourOfGlibc) {
  for (const char* scenario :
       {"malloc_family", "operators", "empty_blocks", "null_pointers",
        "impossible_sizes", "calloc", "realloc", "memalign", "posix_memalign",
        "tuning_and_statistics"}) {
    ExpectSilentSuccess({Subject("conformance"), scenario}, GetParam());
  }
}

TEST_P(ConformanceTest, HasSizedAndRetiredFrees) {
  if (GetParam().name == "glibc") GTEST_SKIP() << "glibc does not export them";
  ExpectSilentSuccess({Subject("conformance"), "sized_and_retired_frees"},
                      GetParam());
}

TEST_P(ConformanceTest, NewRunsTheHandlerAndThrows) {
  ExpectSilentSuccess({Subject("conformance"), "new_failures"}, GetParam());
}

TEST_P(ConformanceTest, NewRunsTheHandlerAndThrowsInAPluginOfACHost) {
  ExpectSilentSuccess({Subject("c_host"), Subject("plugin.so")}, GetParam());
}

TEST_P(ConformanceTest, NewRunsTheHandlerAndThrowsInAPluginWithItsOwnRuntime) {
  ExpectSilentSuccess(
      {Subject("c_host"), Subject("plugin_with_own_runtime.so")}, GetParam());
}

INSTANTIATE_TEST_SUITE_P(Allocators, ConformanceTest,
                         testing::ValuesIn(Configurations()),
                         testing::PrintToStringParamName());

TEST(NewFailureTest, OnlySuccessesAreCountedAndProfilingGoesOn) {
  const std::vector<std::vector<std::string>> commands = {
      {Subject("conformance"), "new_failures"},
      {Subject("c_host"), Subject("plugin.so")}};
  for (const std::vector<std::string>& argv : commands) {
    SCOPED_TRACE(argv[0]);
    const Profile profile =
        ProfiledRun({.argv = argv, .environment = RecordEverything()})
            .ExitProfile();
    // Each form succeeds once, after the handler has found memory.
    constexpr int64_t kSize = 256 << 20;
    for (const char* site : {"ViaNew", "ViaNewNothrow", "ViaArrayAligned",
                             "ViaArrayAlignedNothrow"}) {
      int64_t large_blocks = 0;
      for (const Sample& sample : profile.SamplesUnder(site)) {
        if (sample.values.alloc_space >= kSize)
          large_blocks += sample.values.alloc_objects;
      }
      EXPECT_EQ(large_blocks, 1) << site;
    }
    EXPECT_EQ(profile.AtLeaf("AfterFailures"), (Values{1, 1000, 1, 1000}));
  }
}

class ReplacementTest : public testing::TestWithParam<std::string> {};

TEST_P(ReplacementTest, GetsTheSameCallsAsWithoutTheShim) {
  const std::string expected = OutputOf({.argv = {Subject(GetParam())}});
  ASSERT_THAT(expected, testing::HasSubstr("replaced new"));
  for (const Environment& environment : {Environment(), RecordEverything()}) {
    const ProfiledRun run(
        {.argv = {Subject(GetParam())}, .environment = environment});
    EXPECT_TRUE(run.outcome().ok()) << run.outcome();
    EXPECT_EQ(run.outcome().out, expected);
  }
}

TEST_P(ReplacementTest, HasEachBlockCountedOnceWithNoFrameOfOurs) {
  const Profile profile = ProfiledRun({.argv = {Subject(GetParam())},
                                       .environment = RecordEverything()})
                              .ExitProfile();
  EXPECT_EQ(profile.Under("UseEntryPoint").alloc_objects, kOperatorPairs);
  EXPECT_EQ(profile.Under("UseEntryPoint").inuse_objects, 0);
  for (const Sample& sample : profile.samples) {
    for (const Frame& frame : sample.frames) {
      if (frame.mapping_id == 0) continue;
      EXPECT_NE(profile.mappings.at(frame.mapping_id).file, ShimPath())
          << testing::PrintToString(sample.Functions());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Operators, ReplacementTest,
                         testing::Values("plain_in_executable",
                                         "array_in_executable",
                                         "aligned_in_executable",
                                         "plain_in_library", "array_in_library",
                                         "aligned_in_library"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test
