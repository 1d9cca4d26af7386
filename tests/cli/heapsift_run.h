// The fixture for tests of `heapsift run`.

#ifndef TESTS_CLI_HEAPSIFT_RUN_H_
#define TESTS_CLI_HEAPSIFT_RUN_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace heapsift::test {

using ::testing::HasSubstr;
using ::testing::Not;

inline constexpr uid_t kNobody = 65534;

class HeapsiftRun : public ::testing::Test {
 protected:
  // `heapsift run ARGUMENTS` in the scratch directory.
  Command RunCommandLine(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {heapsift_, "run"});
    return {.argv = arguments, .directory = scratch_.path()};
  }

  Outcome Profile(const std::vector<std::string>& arguments,
                  const Environment& environment = {}) const {
    Command command = RunCommandLine(arguments);
    command.environment = environment;
    return RunCommand(command);
  }

  // Copies a file into the scratch directory, and returns the new path.
  std::string Copy(const std::string& source, const std::string& name) const {
    const std::filesystem::path path = scratch_.Path(name);
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::copy_file(source, path);
    return path;
  }

  ScratchDirectory scratch_;
  std::string heapsift_ = Runfile("cli/heapsift");
  std::string subject_ = Runfile("tests/cli/command");
};

}  // namespace heapsift::test

#endif  // TESTS_CLI_HEAPSIFT_RUN_H_
