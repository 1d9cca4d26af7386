// The fixture for tests of many processes, real or made up, in one directory.

#ifndef TESTS_CROWDS_CROWD_TEST_H_
#define TESTS_CROWDS_CROWD_TEST_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "profiler/format/common.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

using Words = std::vector<std::string>;

inline constexpr int64_t kMiB = 1 << 20;

// What a made-up ledger says of its process.
struct Past {
  uint64_t peak_bytes = 3 * kMiB;
  Ending ending = Ending::kUnknown;
  int64_t seconds_ago = 0;
  uint64_t inherited_bytes = 0;
  size_t padding = 0;  // Of the file.
  std::string program = "";
};

class CrowdTest : public testing::Test {
 protected:
  ~CrowdTest() override;

  const std::string& ledgers() const { return ledgers_.path(); }
  const std::string& output() const { return output_.path(); }

  // Puts a tmpfs, which only this test sees, on ledgers(). False if forbidden.
  bool MountLedgers(const std::string& size);

  // These write ledgers with no process behind them. The first returns the
  // path.
  std::string AddDead(const Past& past = {});
  void AddLive(int count);
  void AddOtherFiles(int count);

  // See family.cc for the arguments.
  Command Family(Words arguments, Environment environment = {}) const;
  Command Heapsift(Words arguments) const;

  // Starts a command that prints a pid and stays, and returns that pid.
  std::string Start(const Command& command);

  // The rows of `heapsift ps` in which `text` occurs, and those of one pid.
  Words PsRows(const std::string& text) const;
  Words PsRowsOf(const std::string& pid) const;

  const std::string family_ = Runfile("tests/crowds/family");
  std::vector<std::unique_ptr<Process>> processes_;

 private:
  ScratchDirectory ledgers_;
  ScratchDirectory output_;
  std::optional<SmallDisk> disk_;
  int files_ = 0;
  std::vector<void*> locks_;
};

}  // namespace heapsift::test

#endif  // TESTS_CROWDS_CROWD_TEST_H_
