// The fixture for tests that ask who holds the blocks of a running program.

#ifndef TESTS_HOLDERS_HOLDERS_TEST_H_
#define TESTS_HOLDERS_HOLDERS_TEST_H_

#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {

using nlohmann::json;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

using HolderFilter = std::function<bool(const json& holder)>;

inline HolderFilter HeldBy(const std::string& path) {
  return [=](const json& holder) {
    return holder["state"] == "held" && holder["path"] == path;
  };
}
inline HolderFilter HeldUnder(const std::string& start) {
  return [=](const json& holder) {
    return holder["state"] == "held" &&
           holder["path"].get<std::string>().starts_with(start);
  };
}
inline HolderFilter Where(const std::string& key, const json& value) {
  return [=](const json& holder) { return holder[key] == value; };
}
inline HolderFilter Lost() { return Where("state", "lost"); }

// Of the sites that have `function` in their stack.
inline double BytesWith(const Why& why, const std::string& function,
                        const HolderFilter& filter) {
  double bytes = 0;
  for (const json& site : why.SitesUnder(function)) {
    for (const json& holder : site["holders"])
      bytes += filter(holder) ? holder["bytes"].get<double>() : 0;
  }
  return bytes;
}

// For the message of a failure.
inline std::string HoldersUnder(const Why& why, const std::string& function) {
  std::string text = function + ":";
  for (const json& site : why.SitesUnder(function))
    text += site["holders"].dump();
  return text;
}

inline void ExpectMostly(const Why& why, const std::string& function,
                         const HolderFilter& filter, double share = 0.9) {
  EXPECT_GT(BytesWith(why, function, filter), share * why.Under(function))
      << HoldersUnder(why, function);
}

inline std::string TextOf(const Why& why, const std::string& id) {
  std::string text;
  for (const json& fact : why["facts"])
    text += fact["id"] == id ? fact["text"].get<std::string>() : "";
  return text;
}

class HoldersTest : public testing::Test {
 protected:
  // Waits until it has printed something.
  void Start(Command command) {
    command.environment.insert(
        {{"HEAPSIFT_SAMPLE_BYTES", "16K"}, {"HEAPSIFT_SEED", "1"}});
    process_ = std::make_unique<Process>(
        Profiled(std::move(command), directory_.path()));
    ASSERT_TRUE(WaitUntil([&] { return !process_->out().empty(); }))
        << process_->err();
  }
  // A loaded machine must not use up the budget.
  Why Ask() const { return Why(process_->pid(), {"--holders"}); }
  std::string pid() const { return std::to_string(process_->pid()); }
  void Kill() const {
    process_->Signal(SIGKILL);
    process_->Wait();
  }

  ScratchDirectory directory_;
  std::unique_ptr<Process> process_;
};

}  // namespace heapsift::test

#endif  // TESTS_HOLDERS_HOLDERS_TEST_H_
