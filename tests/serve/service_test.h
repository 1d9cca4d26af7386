// The fixture for tests that watch a running, profiled service.

#ifndef TESTS_SERVE_SERVICE_TEST_H_
#define TESTS_SERVE_SERVICE_TEST_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <string>
#include <vector>

#include "tests/harness/profiled_run.h"

namespace heapsift::test {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

inline bool WaitForOutput(const Process& process, const std::string& text) {
  return WaitUntil([&] {
    return (process.out() + process.err()).find(text) != std::string::npos;
  });
}

class ServiceTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(WaitForOutput(service_, "ready")); }

  Command Service(const std::string& program) const {
    return Profiled({.argv = {program},
                     .environment = RecordEverything(
                         {{"HEAPSIFT_LEDGER_DIR", scratch_.path()}})},
                    scratch_.path());
  }

  Command Heapsift(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), Runfile("cli/heapsift"));
    arguments.insert(arguments.end(), {"--ledger-dir", scratch_.path()});
    return {.argv = arguments};
  }

  void PlantLeak() const {
    service_.Signal(SIGUSR1);
    ASSERT_TRUE(WaitForOutput(service_, "leaked"));
  }

  void EndService(int signal) const {
    service_.Signal(signal);
    service_.Wait();
  }

  ScratchDirectory scratch_;
  std::string program_ = Runfile("tests/serve/service");
  Process service_{Service(program_)};
  std::string pid_ = std::to_string(service_.pid());
};

}  // namespace heapsift::test

#endif  // TESTS_SERVE_SERVICE_TEST_H_
