#include "cli/analysis/changes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "cli/render/json.h"
#include "cli/render/profile.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

TEST(ChangesTest, ASampleThatBothLooksHaveAddsNoNoise) {
  // Each byte that is held has a variance of 1.
  const auto variance = [](int64_t then, int64_t now, int64_t born) {
    const auto side = [](int64_t held, int64_t allocated) {
      return Change::Side{
          {1, held}, {1, allocated}, static_cast<double>(held), 0, {}};
    };
    const Change change = {side(then, 1000), side(now, 1000 + born)};
    EXPECT_EQ(change.Variance(false), then + now);
    EXPECT_EQ((Change{change.after, change.before}.Variance(true)),
              change.Variance(true));
    return change.Variance(true);
  };
  EXPECT_DOUBLE_EQ(variance(100, 100, 0), 0);
  EXPECT_DOUBLE_EQ(variance(100, 130, 30), 30);
  EXPECT_DOUBLE_EQ(variance(100, 100, 25), 50);
  EXPECT_DOUBLE_EQ(variance(100, 130, 5000), 230);
}

TEST(ChangesTest, AProfileOfOneLedgersChangesKeepsTheirSigns) {
  const Capture before =
      OneProcess({{{"Shrinks"}, 10 * kMiB}, {{"Retires"}, 4 * kMiB}});
  const Capture after = OneProcess(
      {{.stack = {"Shrinks"}, .bytes = 2 * kMiB, .freed = 9 * kMiB}});
  const std::vector<Change> changes =
      EarlierSites(Select(before, {})).CompareWith(Select(after, {}));
  const Capture stored =
      Stored(*FormatProfile(after, {.changes = &changes, .duration_nanos = 1}));
  const Explanation explanation(stored);
  ASSERT_EQ(explanation.findings.size(), 2);
  EXPECT_EQ(explanation.findings[0].requested, -8 * kMiB);
  EXPECT_EQ(explanation.findings[0].allocated, kMiB);
  EXPECT_EQ(explanation.findings[1].lead.call().function, "[retired stacks]");
  EXPECT_EQ(ExplanationJson(explanation, "", 9)["malloc_requested"],
            -12 * kMiB);
}

}  // namespace
}  // namespace heapsift::cli
