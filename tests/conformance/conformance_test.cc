// With every library and over every allocator, the allocation functions keep
// their promises, and each call is counted once.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

// The number of operator pairs that the subject programs loop over.
constexpr int kOperatorPairs = 12;

std::string Subject(const std::string& name) {
  return Runfile("tests/conformance/" + name);
}

// A profiling library and the allocator under it.
struct Configuration {
  std::string name;
  std::string allocator;  // Part of its file's name.
  std::string (*library)();
  std::string preloaded_behind = {};
  std::string program = "conformance";
};

void PrintTo(const Configuration& configuration, std::ostream* stream) {
  *stream << configuration.name;
}

std::vector<Configuration> Configurations() {
  return {
      {"shim", "libc.so", ShimPath},
      {"shim_over_preloaded_jemalloc", kJemalloc, ShimPath, kJemalloc},
      {"shim_over_preloaded_mimalloc", kMimalloc, ShimPath, kMimalloc},
      {"shim_over_preloaded_tcmalloc", kTcmalloc, ShimPath, kTcmalloc},
      {"shim_over_linked_jemalloc", kJemalloc, ShimPath, "",
       "conformance_jemalloc"},
      {"shim_over_linked_mimalloc", kMimalloc, ShimPath, "",
       "conformance_mimalloc"},
      {"shim_over_linked_tcmalloc", kTcmalloc, ShimPath, "",
       "conformance_tcmalloc"},
      {"replacement", kTcmalloc, ReplacementPath},
      {"replacement_of_linked_jemalloc", kTcmalloc, ReplacementPath, "",
       "conformance_jemalloc"},
      {"replacement_of_linked_mimalloc", kTcmalloc, ReplacementPath, "",
       "conformance_mimalloc"},
      {"replacement_of_linked_tcmalloc", kTcmalloc, ReplacementPath, "",
       "conformance_tcmalloc"},
  };
}

constexpr const char* kEdgeScenarios[] = {
    "malloc_family", "operators",        "empty_blocks",
    "null_pointers", "impossible_sizes", "calloc",
    "realloc",       "memalign",         "posix_memalign"};

// The control: the programs ask only what glibc does.
TEST(GlibcTest, PassesUnprofiled) {
  for (const char* scenario : kEdgeScenarios) {
    EXPECT_NO_THROW(OutputOf({.argv = {Subject("conformance"), scenario}}));
  }
  for (const char* scenario : {"tuning_and_statistics", "new_failures"}) {
    EXPECT_NO_THROW(OutputOf({.argv = {Subject("conformance"), scenario}}));
  }
  for (const char* plugin : {"plugin.so", "plugin_with_own_runtime.so"}) {
    EXPECT_THAT(OutputOf({.argv = {Subject("c_host"), Subject(plugin)}}),
                testing::HasSubstr("no C++ runtime"));
  }
}

class ConformanceTest : public testing::TestWithParam<Configuration> {
 protected:
  static Command Scenario(const std::string& name) {
    Environment environment =
        Preload(GetParam().library(), GetParam().preloaded_behind);
    // Or jemalloc reserves address space ahead, and RLIMIT_AS cannot fail it.
    if (name == "new_failures") environment["MALLOC_CONF"] = "retain:false";
    return {.argv = {Subject(GetParam().program), name},
            .environment = environment};
  }

  // Nothing may be said, even of allocations that fail.
  static void ExpectSuccess(const Command& command, const std::string& variable,
                            const std::string& value) {
    Command with_setting = command;
    with_setting.environment[variable] = value;
    const Outcome outcome = ProfiledRun(with_setting).outcome();
    const std::string& last = command.argv.back();
    SCOPED_TRACE(last + " with " + variable + "=" + value);
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_EQ(outcome.err, "");
  }

  static void ExpectSuccessUnguarded(const Command& command) {
    for (const char* interval : {"512K", "1", "0"}) {
      ExpectSuccess(command, "HEAPSIFT_SAMPLE_BYTES", interval);
    }
  }

  static void ExpectSuccess(const Command& command) {
    ExpectSuccessUnguarded(command);
    ExpectSuccess(command, "HEAPSIFT_GUARD_EVERY", "1");
  }
};

TEST_P(ConformanceTest, RunsOnTheExpectedAllocator) {
  Command command = Scenario("null_pointers");
  command.environment["HEAPSIFT_VERBOSE"] = "1";
  EXPECT_THAT(ProfiledRun(command).outcome().err,
              testing::ContainsRegex("allocator [^,]*" + GetParam().allocator));
}

TEST_P(ConformanceTest, KeepsThePromisesOfEveryAllocator) {
  for (const char* name : kEdgeScenarios) ExpectSuccess(Scenario(name));
}

TEST_P(ConformanceTest, HasTuningAndStatistics) {
  if (GetParam().library != ReplacementPath &&
      GetParam().allocator != "libc.so") {
    GTEST_SKIP() << "a shim leaves mallinfo2 to an allocator that lacks it";
  }
  // A guarded block is not in the allocator's statistics.
  ExpectSuccessUnguarded(Scenario("tuning_and_statistics"));
}

TEST_P(ConformanceTest, HasSizedAndRetiredFrees) {
  ExpectSuccess(Scenario("sized_and_retired_frees"));
}

TEST_P(ConformanceTest, NewRunsTheHandlerAndThrows) {
  ExpectSuccess(Scenario("new_failures"));
}

TEST_P(ConformanceTest, NewRunsTheHandlerAndThrowsInPluginsOfACHost) {
  if (GetParam().program != "conformance") GTEST_SKIP() << "it links only libc";
  Command command = Scenario("new_failures");
  for (const char* plugin : {"plugin.so", "plugin_with_own_runtime.so"}) {
    command.argv = {Subject("c_host"), Subject(plugin)};
    ExpectSuccess(command);
  }
}

TEST_P(ConformanceTest, CountsEveryEntryPointExactly) {
  Command command = Scenario("known_totals");
  command.environment = RecordEverything(command.environment);
  ExpectPrintedTotals(ProfiledRun(command));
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
        if (sample.values.alloc_space >= kSize) {
          large_blocks += sample.values.alloc_objects;
        }
      }
      EXPECT_EQ(large_blocks, 1) << site;
    }
    EXPECT_EQ(profile.AtLeaf("AfterFailures"), (Values{1, 1000, 1, 1000}));
  }
}

TEST(PluginTest, KeepsItsOwnOperatorsInAHostThatHasNone) {
  for (const std::string kind : {"plain", "array", "aligned"}) {
    const Command command = {
        .argv = {Subject("c_host"), Subject(kind + "_in_plugin.so"), "main"},
        .environment = RecordEverything()};
    const std::string expected = OutputOf(command);
    ASSERT_THAT(expected, testing::HasSubstr("replaced new"));
    const ProfiledRun run(command);
    EXPECT_EQ(run.outcome().out, expected);
    const Profile profile = run.ExitProfile();
    EXPECT_EQ(profile.Under("UseEntryPoint").alloc_objects, kOperatorPairs);
    EXPECT_EQ(profile.Under("UseEntryPoint").inuse_objects, 0);
    EXPECT_EQ(profile.Under("_Znwm"), Values());
  }
}

class ReplacementTest : public testing::TestWithParam<std::string> {};

TEST_P(ReplacementTest, GetsTheSameCallsAsWithoutTheShim) {
  // Before the first entry point, tcmalloc's start-up calls new too.
  const auto calls = [](const std::string& out) {
    return out.substr(out.find("Via"));
  };
  const std::string expected = calls(OutputOf({.argv = {Subject(GetParam())}}));
  ASSERT_THAT(expected, testing::HasSubstr("replaced new"));
  for (const Environment& environment :
       {Environment(), RecordEverything(), Preload(ReplacementPath()),
        RecordEverything(Preload(ReplacementPath()))}) {
    const ProfiledRun run(
        {.argv = {Subject(GetParam())}, .environment = environment});
    EXPECT_TRUE(run.outcome().ok()) << run.outcome();
    EXPECT_EQ(calls(run.outcome().out), expected);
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
