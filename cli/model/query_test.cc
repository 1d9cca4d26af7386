#include "cli/model/query.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/system.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

TEST(QueryTest, SelectsAndMeasuresWithoutChangingTheCapture) {
  const Capture capture =
      HandMade({{{{.stack = {"a"},
                   .bytes = 1000,
                   .blocks = 10,
                   .born = kAllAlong,
                   .freed = 500,
                   .labels = {{"thread", "x"}}},
                  {.stack = {"b"}, .bytes = 30, .blocks = 1}}}});
  const struct {
    Query query;
    std::vector<int64_t> held;
  } cases[] = {
      {{.figure = Figure::kAllocated}, {1500, 30}},
      {{.labels = {{"thread", "x"}}}, {1000}},
      {{.labels = {{"thread", "[none]"}}}, {30}},
      {{.labels = {{"thread", "x"}, {"tenant", "y"}}}, {}},
      {{.older_than_nanos = 30 * kNanosPerSecond}, {700, 30}},
      {{.older_than_nanos = UINT64_MAX}, {0, 0}},
      {{.measure =
            [](const Site& site) {
              return site.id == 1 ? Amount{} : Amount{1, 7};
            }},
       {7}},
      {{}, {1000, 30}},
  };
  for (const auto& [query, expected] : cases) {
    std::vector<int64_t> held;
    for (const Row& row : Select(capture, query))
      held.push_back(row.held.bytes);
    EXPECT_EQ(held, expected);
  }
  EXPECT_EQ(DivideByLabels(capture, Select(capture, {})),
            (LabelShares{{"thread", {{"x", 1000}, {"[none]", 30}}}}));
}

}  // namespace
}  // namespace heapsift::cli
