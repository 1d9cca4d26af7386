#include "cli/analysis/changes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "cli/render/json.h"
#include "cli/render/phrases.h"
#include "cli/render/profile.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

TEST(ChangesTest, MatchesAcrossBuildsByFunctions) {
  const Capture before = OneProcess({{{"Load|a.c:1", "main"}, 10 * kMiB},
                                     {{"Same", "main"}, 5 * kMiB},
                                     {{"Gone", "main"}, 3 * kMiB}});
  const Capture after = OneProcess({{{"New", "main"}, kMiB},
                                    {{"Same", "main"}, 5 * kMiB},
                                    {{"Load|a.c:7", "main"}, 30 * kMiB}});
  const Explanation earlier(before);
  const Explanation later(after);
  const std::vector<Change> changes =
      EarlierSites(before, earlier.rows, Sameness::kFunctions)
          .CompareWith(after, later.rows);
  std::vector<std::pair<std::string, double>> lines;
  for (const ChangedLine& line : GroupChanges(changes, earlier, later))
    lines.emplace_back(WithLine(line.lead.call()), line.difference() / kMiB);
  EXPECT_THAT(lines,
              testing::ElementsAre(std::pair("Load (a.c:7)", 20),
                                   std::pair("Gone", -3), std::pair("New", 1)));
}

TEST(ChangesTest, AProfileOfOneLedgersChangesKeepsTheirSigns) {
  const Capture before =
      OneProcess({{{"Shrinks"}, 10 * kMiB}, {{"Retires"}, 4 * kMiB}});
  const Capture after = OneProcess(
      {{.stack = {"Shrinks"}, .bytes = 2 * kMiB, .freed = 9 * kMiB}});
  const std::vector<Change> changes =
      EarlierSites(before, Select(before, {}), Sameness::kRecord)
          .CompareWith(after, Select(after, {}));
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
