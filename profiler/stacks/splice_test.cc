#include "profiler/stacks/splice.h"

#include <array>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heapsift {
namespace {

// The reader gives that for a loop of frames that are still being set up.
TEST(PythonSpliceTest, ACutStackWithNoFramesKeepsTheNativeOnes) {
  const std::array native = {MakeFrame(2, 0x9000), MakeFrame(1, 0x2100)};
  std::array<Frame, 4> out{};
  const StackTrace spliced =
      SplicePythonStack({}, {native, StackEnd::kComplete}, {},
                        {{}, StackEnd::kTruncated}, absl::MakeSpan(out));
  EXPECT_THAT(spliced.frames, testing::ElementsAreArray(native));
  EXPECT_EQ(spliced.end, StackEnd::kTruncated);
}

}  // namespace
}  // namespace heapsift
