// The fixture for tests with nothing set but LD_PRELOAD.

#ifndef TESTS_DEFAULTS_DEFAULTS_TEST_H_
#define TESTS_DEFAULTS_DEFAULTS_TEST_H_

#include <optional>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/why.h"

namespace heapsift::test {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

using Words = std::vector<std::string>;

inline constexpr char kShm[] = "/dev/shm";
inline constexpr char kPython[] = "/usr/bin/python3";

// Each test has a /dev/shm of its own, as large as a container's.
class DefaultsTest : public testing::Test {
 protected:
  void SetUp() override;

  // In directory(), with no variable of the harness's.
  Command Plain(Words argv, Environment environment = {}) const;
  Command Preloaded(Words argv, Environment environment = {}) const;
  Command Heapsift(Words arguments) const;
  // It sees no running process, since other tests have some of the same names.
  Command HeapsiftAlone(Words arguments) const;
  // See holdout.cc for the arguments.
  Command Holdout(Words arguments, Environment environment = {}) const;

  Why Ask(const std::string& target) const;
  // Runs the command to its end, and asks about it.
  Why AskAfter(const Command& command) const;

  const std::string& directory() const { return directory_.path(); }
  // That of its program, which no other process on the machine has.
  static std::string name();
  // A copy that every user can load.
  std::string library() const { return installed_.Path("libheapsift.so"); }

 private:
  ScratchDirectory directory_;
  ScratchDirectory installed_;
  std::optional<SmallDisk> shm_;
};

// All that `why` has noted, as one text.
std::string NotesOf(const Why& why);

}  // namespace heapsift::test

#endif  // TESTS_DEFAULTS_DEFAULTS_TEST_H_
