// Runs this directory's programs, and checks the stacks that they leave.

#ifndef TESTS_UNWINDERS_UNWINDER_TEST_H_
#define TESTS_UNWINDERS_UNWINDER_TEST_H_

#include <ostream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {

using Names = std::vector<std::string>;

inline constexpr char kUnwindFailed[] = "[unwind failed]";
inline constexpr char kTruncated[] = "[truncated]";

// The path of a program or plugin of this directory.
std::string Built(const std::string& name);

// Runs `argv` with every allocation sampled by `method`.
Command Sampled(const std::string& method, Names argv);

// The exit profile of a command that must succeed and print no message.
Profile QuietProfile(const Command& command);

// Some stack has the first name, and each that does has the others after it, in
// order. A stack may have a root such as kTruncated only if it is named.
void ExpectStacks(const Profile& profile, const Names& names);

struct Unwinder {
  std::string method;
  bool library_has_frame_pointers = false;
};

inline void PrintTo(const Unwinder& unwinder, std::ostream* stream) {
  *stream << unwinder.method
          << (unwinder.library_has_frame_pointers
                  ? "_in_library_with_frame_pointers"
                  : "");
}

// Tests of `cfi` and `fp`, each in both builds of the library.
class OwnMethodTest : public testing::TestWithParam<Unwinder> {
 protected:
  static bool UsesTables() { return GetParam().method == "cfi"; }

  // Only fp gets the build of `program` that has frame pointers.
  static Command Subject(const std::string& program, Names arguments);

  static Profile Record(const std::string& program, const Names& arguments) {
    return QuietProfile(Subject(program, arguments));
  }
};

}  // namespace heapsift::test

#endif  // TESTS_UNWINDERS_UNWINDER_TEST_H_
