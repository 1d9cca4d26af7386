// A fixture that runs each test with the shim and with the replacement.

#ifndef TESTS_MEMORY_ERRORS_LIBRARY_TEST_H_
#define TESTS_MEMORY_ERRORS_LIBRARY_TEST_H_

#include <sys/resource.h>

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"

namespace heapsift::test {

inline Environment GuardEverything(Environment environment = {}) {
  environment["HEAPSIFT_GUARD_EVERY"] = "1";
  return environment;
}

// One of this directory's programs, which leaves no core file.
inline Command Subject(std::vector<std::string> argv,
                       const Environment& environment) {
  argv[0] = Runfile("tests/memory_errors/" + argv[0]);
  return {.argv = argv, .environment = environment, .before_exec = [] {
            const rlimit none = {};
            setrlimit(RLIMIT_CORE, &none);
          }};
}

inline void ExpectSilentSuccess(const Outcome& outcome) {
  EXPECT_TRUE(outcome.ok() && outcome.err.empty()) << outcome;
}

// A pattern for the end of a heading, and a stack that starts with `functions`.
inline std::string StackOf(const std::vector<std::string>& functions) {
  std::string pattern = ":\n";
  for (size_t depth = 0; depth < functions.size(); ++depth) {
    pattern += "heapsift: +#" + std::to_string(depth) + " " + functions[depth] +
               " \\(/[^\n]+\\+0x[0-9a-f]+\\)\n";
  }
  return pattern;
}

class LibraryTest : public testing::TestWithParam<std::string> {
 protected:
  static Environment WithLibrary(Environment environment) {
    environment["LD_PRELOAD"] =
        GetParam() == "shim" ? ShimPath() : ReplacementPath();
    return environment;
  }

  static ProfiledRun Run(const std::vector<std::string>& argv,
                         const Environment& environment = {}) {
    return ProfiledRun(Subject(argv, WithLibrary(environment)));
  }
};

#define INSTANTIATE_FOR_LIBRARIES(suite)                           \
  INSTANTIATE_TEST_SUITE_P(Libraries, suite,                       \
                           testing::Values("shim", "replacement"), \
                           [](const auto& info) { return info.param; })

}  // namespace heapsift::test

#endif  // TESTS_MEMORY_ERRORS_LIBRARY_TEST_H_
