#include "cli/analysis/gate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

Amount AllOf(const Site& site) { return site.live; }

TEST(GateRuleTest, ToReachTheLimitIsNotToPassIt) {
  const Capture capture =
      OneProcess({{.stack = {"Leak"}, .bytes = 600, .blocks = 6}});
  EXPECT_FALSE(ApplyRule(capture, {.limit = 600, .direct = AllOf}));
  const Violation violation =
      ApplyRule(capture, {.limit = 599, .direct = AllOf}).value();
  EXPECT_EQ(violation.sites.at(0).blocks, 6);
}

TEST(GateRuleTest, DirectLeaksComeFirstHoweverSmall) {
  const Capture capture =
      OneProcess({{.stack = {"Head"}, .bytes = 16, .blocks = 1},
                  {.stack = {"Tail"}, .bytes = 6400},
                  {.stack = {"Kept"}}});
  const auto only = [](uint64_t id) {
    return
        [id](const Site& site) { return site.id == id ? site.live : Amount{}; };
  };
  const Violation violation =
      ApplyRule(capture, {.direct = only(1), .indirect = only(2)}).value();
  EXPECT_EQ(violation.bytes, 6416);
  EXPECT_EQ(violation.indirect_bytes, 6400);
  ASSERT_EQ(violation.sites.size(), 2);
  EXPECT_EQ(violation.sites[0].stack.at(0).function, "Head");
  EXPECT_TRUE(violation.sites[1].is_indirect);
}

}  // namespace
}  // namespace heapsift::cli
