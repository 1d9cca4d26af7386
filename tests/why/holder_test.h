// The fixture for tests that look at the program in holder.c.

#ifndef TESTS_WHY_HOLDER_TEST_H_
#define TESTS_WHY_HOLDER_TEST_H_

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class HolderTest : public testing::Test {
 protected:
  pid_t Start(Command command) {
    // The estimates are compared with known amounts, and must not stray.
    command.environment.emplace("HEAPSIFT_SEED", "1");
    holders_.push_back(
        std::make_unique<Process>(Profiled(command, directory_.path())));
    WaitUntil([&] { return !holder().out().empty() || !holder().Running(); });
    if (holder().out().empty()) throw std::runtime_error(holder().err());
    return holder().pid();
  }
  pid_t Hold(const std::string& scene, Environment environment = {}) {
    return Start({.argv = {Runfile("tests/why/holder"), scene},
                  .environment = std::move(environment)});
  }

  // The one started last.
  const Process& holder() const { return *holders_.back(); }
  std::string pid() const { return std::to_string(holder().pid()); }

  static std::string Heapsift(const std::vector<std::string>& arguments) {
    return OutputOf(HeapsiftCommand(arguments));
  }

  ScratchDirectory directory_;
  std::vector<std::unique_ptr<Process>> holders_;
};

}  // namespace heapsift::test

#endif  // TESTS_WHY_HOLDER_TEST_H_
