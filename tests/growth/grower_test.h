// The fixture for tests that run the program in grower.cc.

#ifndef HEAPSIFT_TESTS_GROWTH_GROWER_TEST_H_
#define HEAPSIFT_TESTS_GROWTH_GROWER_TEST_H_

#include <csignal>
#include <memory>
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

class GrowerTest : public testing::Test {
 protected:
  void Start(std::vector<std::string> argv, const std::string& interval,
             const std::string& awaited) {
    process_ = std::make_unique<Process>(
        Profiled({.argv = std::move(argv),
                  .environment = {{"HEAPSIFT_SAMPLE_BYTES", interval}}},
                 directory_.path()));
    pid_ = std::to_string(process_->pid());
    Await(awaited);
  }
  void Await(const std::string& output) const {
    ASSERT_TRUE(WaitUntil([&] {
      return process_->out().find(output) != std::string::npos;
    })) << process_->err();
  }
  void Kill() const {
    process_->Signal(SIGKILL);
    process_->Wait();
  }

  // `heapsift run FLAGS -- grower SCENE...`.
  Outcome Run(std::vector<std::string> flags,
              const std::vector<std::string>& scene) const {
    flags.insert(flags.begin(), "run");
    flags.insert(flags.end(), {"-o", directory_.path(), "--", grower_});
    flags.insert(flags.end(), scene.begin(), scene.end());
    return RunCommand(HeapsiftCommand(flags));
  }

  const std::string grower_ = Runfile("tests/growth/grower");
  ScratchDirectory directory_;
  std::unique_ptr<Process> process_;
  std::string pid_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_GROWER_TEST_H_
