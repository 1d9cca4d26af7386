// Runs this directory's programs, and matches what the library says.

#ifndef TESTS_ALLOCATORS_SUBJECTS_H_
#define TESTS_ALLOCATORS_SUBJECTS_H_

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"

namespace heapsift::test {

// What the leaker programs leave at their site, LeakBlock.
inline constexpr Values kLeakedBlock = {1, 64 << 20, 1, 64 << 20};

inline std::string Subject(const std::string& name) {
  return Runfile("tests/allocators/" + name);
}

inline ProfiledRun RunSubject(const std::string& name,
                              const Environment& environment,
                              const std::string& scenario = "") {
  return ProfiledRun(
      {.argv = {Subject(name), scenario}, .environment = environment});
}

// Expects success, and a single line on stderr that mentions `text`.
inline void ExpectOneMessage(const ProfiledRun& run, const std::string& text) {
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(Lines(run.outcome().err),
              testing::ElementsAre(testing::AllOf(
                  testing::StartsWith("heapsift:"), testing::HasSubstr(text))));
}

}  // namespace heapsift::test

#endif  // TESTS_ALLOCATORS_SUBJECTS_H_
