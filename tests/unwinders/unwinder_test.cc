#include "tests/unwinders/unwinder_test.h"

#include <utility>

namespace heapsift::test {

std::string Built(const std::string& name) {
  return Runfile("tests/unwinders/" + name);
}

Command Sampled(const std::string& method, Names argv) {
  return {.argv = std::move(argv),
          .environment =
              RecordEverything({{"HEAPSIFT_STACKTRACE_METHOD", method}})};
}

Profile QuietProfile(const Command& command) {
  const ProfiledRun run(command);
  EXPECT_EQ(run.outcome().err, "");
  return run.ExitProfile();
}

void ExpectStacks(const Profile& profile, const Names& names) {
  const std::vector<Sample> samples = profile.SamplesUnder(names.front());
  EXPECT_FALSE(samples.empty()) << "no stack has " << names.front();
  for (const Sample& sample : samples) {
    const Names stack = sample.Functions();
    auto wanted = names.begin();
    for (const std::string& function : stack) {
      if (wanted != names.end() && function == *wanted) ++wanted;
    }
    const bool root_is_expected =
        !stack.back().starts_with('[') || stack.back() == names.back();
    ASSERT_TRUE(wanted == names.end() && root_is_expected)
        << "expected " << testing::PrintToString(names) << " in "
        << testing::PrintToString(stack);
  }
}

Command OwnMethodTest::Subject(const std::string& program, Names arguments) {
  arguments.insert(
      arguments.begin(),
      Built(UsesTables() ? program : program + "_with_frame_pointers"));
  Command command = Sampled(GetParam().method, std::move(arguments));
  command.environment["LD_PRELOAD"] =
      GetParam().library_has_frame_pointers
          ? Runfile("malloc_hooks/libheapsift_frame_pointers.so")
          : ShimPath();
  return command;
}

INSTANTIATE_TEST_SUITE_P(Unwinders, OwnMethodTest,
                         testing::Values(Unwinder{"cfi"}, Unwinder{"fp"},
                                         Unwinder{"cfi", true},
                                         Unwinder{"fp", true}),
                         testing::PrintToStringParamName());

}  // namespace heapsift::test
