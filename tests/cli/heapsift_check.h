// The fixture for tests of `heapsift check`.

#ifndef TESTS_CLI_HEAPSIFT_CHECK_H_
#define TESTS_CLI_HEAPSIFT_CHECK_H_

#include <string>
#include <vector>

#include "tests/cli/heapsift_run.h"

namespace heapsift::test {

class CheckTest : public HeapsiftRun {
 protected:
  Outcome Check(std::vector<std::string> arguments,
                Environment environment = {}) const {
    arguments.insert(arguments.begin(), {heapsift_, "check"});
    // It writes no ledger, so it can judge the real directory.
    environment.insert(
        {{"HEAPSIFT_LEDGER_DIR", "/dev/shm"}, {"TMPDIR", scratch_.path()}});
    return RunCommand({.argv = arguments,
                       .environment = environment,
                       .directory = scratch_.path()});
  }

  static void ExpectFinding(const Outcome& outcome, const std::string& level,
                            const std::string& text) {
    EXPECT_THAT(Lines(outcome.out),
                testing::Contains(testing::AllOf(testing::StartsWith(level),
                                                 HasSubstr(text))));
    EXPECT_EQ(outcome.exit_code, level == "FAIL" ? 1 : 0) << outcome;
    EXPECT_THAT(outcome.out,
                HasSubstr(level == "FAIL" ? "\nProfiling will not work"
                                          : "\nProfiling will work"));
  }
};

}  // namespace heapsift::test

#endif  // TESTS_CLI_HEAPSIFT_CHECK_H_
