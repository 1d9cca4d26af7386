// The fixture for tests that run the scenes of changer.cc, or any service.

#ifndef HEAPSIFT_TESTS_CHANGES_CHANGES_TEST_H_
#define HEAPSIFT_TESTS_CHANGES_CHANGES_TEST_H_

#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {

using Json = nlohmann::json;
using Words = std::vector<std::string>;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The frame that a site or a change is named after.
inline const Json& LeadOf(const Json& site) {
  return site.at("frames").at(site.at("lead").get<size_t>());
}

class ChangesTest : public testing::Test {
 protected:
  static std::string Heapsift(Words arguments) {
    return OutputOf(HeapsiftCommand(std::move(arguments)));
  }
  static Json Ask(Words arguments) {
    arguments.emplace_back("--json");
    return Json::parse(Heapsift(std::move(arguments)));
  }

  Command Sampled(Words argv, const std::string& interval, int seed = 1) const {
    return Profiled({.argv = std::move(argv),
                     .environment = {{"HEAPSIFT_SAMPLE_BYTES", interval},
                                     {"HEAPSIFT_SEED", std::to_string(seed)}}},
                    directory_.path());
  }
  // Runs it to its end.
  std::string ExitProfileOf(const Command& command) const {
    const Outcome outcome = RunCommand(command);
    EXPECT_TRUE(outcome.ok()) << outcome;
    return FindProfiles(directory_.path(), "exit", outcome.pid).at(0);
  }

  void Start(const Command& command, const std::string& awaited) {
    process_ = std::make_unique<Process>(command);
    pid_ = std::to_string(process_->pid());
    Await(awaited);
  }
  void Await(const std::string& output) const {
    ASSERT_TRUE(WaitUntil([&] {
      return process_->out().find(output) != std::string::npos;
    })) << process_->err();
  }
  std::string Dump(const std::string& name) const {
    Heapsift({"dump", pid_, "-o", directory_.Path(name + ".pb.gz")});
    return directory_.Path(name + ".pb.gz");
  }

  const std::string changer_ = Runfile("tests/changes/changer");
  const Words shop_ = {"python3", Runfile("tests/changes/programs/shop.py")};
  ScratchDirectory directory_;
  std::unique_ptr<Process> process_;
  std::string pid_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_CHANGES_CHANGES_TEST_H_
