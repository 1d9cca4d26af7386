#include "cli/analysis/holders.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "cli/analysis/explanation.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using Percentages = std::map<std::string, int>;

Holder Path(std::vector<std::string> steps) {
  return {.state = Holder::kHeld,
          .root = Holder::kVariable,
          .steps = std::move(steps)};
}

Percentages ByPath(const HolderShares& shares) {
  Percentages paths;
  for (const HolderShare& share : shares)
    paths[absl::StrJoin(share.holder.steps, "")] =
        std::lround(100 * share.share);
  return paths;
}

// One block was born in each second.
Capture Scanned(const std::function<Holder(double)>& holder_of) {
  Capture capture =
      OneProcess({{.stack = {"Make"}, .blocks = 100, .born = kAllAlong}});
  SetHolders(holder_of, capture.processes[0]);
  return capture;
}

TEST(HolderSharesTest, SmallPathsJoinTheOneThatTheyStartWith) {
  const Capture capture = Scanned([](double birth) {
    if (birth > 40.5) return Path({"server", ".cache"});
    return Path({"server", ".rest", "." + std::to_string(std::lround(birth))});
  });
  const Explanation explanation(capture);
  const Finding& finding = explanation.findings.at(0);
  EXPECT_EQ(EveryHolderOf(finding).size(), 41);
  EXPECT_EQ(ByPath(HoldersOf(finding)),
            (Percentages{{"server.cache", 60}, {"server.rest", 40}}));
}

TEST(HolderSharesTest, ABoundedCacheIsNotBlamedForGrowth) {
  const Capture capture = Scanned(
      [](double birth) { return Path({birth > 70.5 ? "cache" : "audit"}); });
  const Explanation explanation(capture);
  const Finding& finding = explanation.findings.at(0);
  EXPECT_EQ(ByPath(HoldersOf(finding)),
            (Percentages{{"audit", 70}, {"cache", 30}}));
  EXPECT_EQ(ByPath(HoldersOfGrowth(capture, finding)),
            (Percentages{{"audit", 100}}));
}

TEST(HolderSharesTest, ATreeHasEachProcessForWhatItDoesNotShare) {
  const auto with_child_that_owns = [](double bytes) {
    Capture capture = Scanned([](double) { return Path({"sampled"}); });
    capture.processes[0].accounts.emplace().parts[kMallocInUse] = 600;
    Process& child = capture.processes.emplace_back();
    child.holders = {Path({"picked"})};
    child.held_picks = {{.bytes = 5000, .blocks = 1}};
    child.accounts.emplace().parts[kMallocInUse] = bytes;
    capture.accounts.emplace().parts[kMallocInUse] = 600 + bytes;
    return ByPath(HoldersOfHeap(capture));
  };
  EXPECT_EQ(with_child_that_owns(400),
            (Percentages{{"sampled", 60}, {"picked", 40}}));
  EXPECT_EQ(with_child_that_owns(1), Percentages{});
}

TEST(HolderSharesTest, ADoubtfulPathBesideStrayPointersGetsNoAdvice) {
  const Capture capture = Scanned([](double birth) {
    return std::lround(birth) % 3 != 0
               ? Holder{.doubt = Holder::kStray}
               : Holder{.root = Holder::kMainStack, .doubt = Holder::kPooled};
  });
  const Explanation explanation(capture);
  EXPECT_THAT(AdviseOnHolders(capture, explanation.findings.at(0)),
              testing::IsEmpty());
}

}  // namespace
}  // namespace heapsift::cli
