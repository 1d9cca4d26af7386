// The fixture for tests that build and run the programs in programs/.

#ifndef HEAPSIFT_TESTS_RUNTIMES_RUNTIME_TEST_H_
#define HEAPSIFT_TESTS_RUNTIMES_RUNTIME_TEST_H_

#include <csignal>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline std::string Source(const std::string& name) {
  return Runfile("tests/runtimes/programs/" + name);
}

// The function of the call that names a site.
inline std::string LeadOf(const nlohmann::json& site) {
  return site["frames"][site["lead"].get<size_t>()]["function"];
}

class RuntimeTest : public testing::Test {
 protected:
  // In the scratch directory, as are the next two. Throws if it fails.
  std::string Shell(const std::string& script) const {
    return OutputOf({.argv = {"sh", "-ec", script},
                     .environment = {{"HOME", directory_.path()}},
                     .directory = directory_.path(),
                     .time_limit = std::chrono::minutes(5)});
  }
  Outcome Heapsift(const std::vector<std::string>& arguments,
                   Environment environment = {}) const {
    Command command = HeapsiftCommand(arguments);
    command.environment = std::move(environment);
    command.directory = directory_.path();
    return RunCommand(command);
  }
  // Under the shim, until it has printed something.
  pid_t Start(std::vector<std::string> argv, Environment environment = {}) {
    process_ = std::make_unique<Process>(Profiled(
        {.argv = std::move(argv), .environment = std::move(environment)},
        directory_.path()));
    WaitUntil([&] { return !process_->out().empty() || !process_->Running(); });
    pid_ = std::to_string(process_->pid());
    return process_->pid();
  }
  void Kill() const {
    process_->Signal(SIGKILL);
    process_->Wait();
  }
  Profile Dump(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"dump", pid_, "-o", "dumped.pb.gz"});
    Heapsift(flags);
    return ReadProfile(directory_.Path("dumped.pb.gz"));
  }

  ScratchDirectory directory_;
  std::unique_ptr<Process> process_;
  std::string pid_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_RUNTIMES_RUNTIME_TEST_H_
