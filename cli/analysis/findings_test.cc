#include "cli/analysis/findings.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cli/analysis/answer.h"
#include "cli/analysis/explanation.h"
#include "cli/analysis/growth_text.h"

namespace heapsift::cli {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::StartsWith;

constexpr Frame kZmalloc = 0x1000;
constexpr Frame kParse = 0x2000;
constexpr Frame kParseElsewhere = 0x2010;
constexpr Frame kMain = 0x3000;
constexpr Frame kStart = 0x4000;
constexpr Frame kReserve = 0x5000;
constexpr Frame kWithInlined = 0x6000;
constexpr Frame kUnnamed = MakeFrame(1, 0x702a);

FrameNames TestNames() {
  FrameNames names({kZmalloc, kParse, kParseElsewhere, kMain, kStart, kReserve,
                    kWithInlined, kUnnamed});
  const auto name = [&](Frame frame, auto... functions) {
    names.SetLines(names.PositionOf(frame),
                   {FrameNames::Line{.function = names.Intern(functions)}...});
  };
  name(kZmalloc, "zmalloc");
  name(kParse, "parse\x1b");
  name(kParseElsewhere, "parse\x1b");
  name(kMain, "main");
  name(kStart, "_start");
  name(kReserve, "_ZNSt6vectorIiSaIiEE7reserveEm");
  name(kWithInlined, "inner", "outer");
  return names;
}

struct TestSite {
  uint64_t id;
  std::vector<Frame> frames;
  int64_t live_bytes;
  StackEnd end = StackEnd::kComplete;
};

Snapshot SnapshotOf(const std::vector<TestSite>& sites) {
  Snapshot snapshot;
  snapshot.AddModule(
      {.id = 1, .segment_count = 1, .code_segments = {{0x7000, 0x8000, 0}}},
      "/lib/libx.so");
  for (const TestSite& site : sites) {
    snapshot.sites.push_back(
        {.id = site.id,
         .stack = snapshot.AddStack({site.frames, site.end}),
         .allocated = {1, 9},
         .live = {1, site.live_bytes}});
  }
  return snapshot;
}

std::vector<std::pair<std::string, double>> Find(
    const std::vector<TestSite>& sites) {
  Reading reading;
  reading.snapshot = SnapshotOf(sites);
  reading.names = std::make_shared<FrameNames>(TestNames());
  const Explanation explanation(reading);
  std::vector<std::pair<std::string, double>> found;
  for (const Finding& finding : explanation.findings)
    found.emplace_back(finding.Describe(100), finding.requested);
  return found;
}

TEST(FindingsTest, LeadsWithTheCallerOfAWrapper) {
  EXPECT_THAT(Find({{1, {kZmalloc, kParse, kMain, kStart}, 10},
                    {2, {kZmalloc, kReserve, kReserve, kUnnamed}, 25},
                    {3, {kZmalloc, kParseElsewhere, kMain, kStart}, 20},
                    {4, {}, 2}}),
              ElementsAre(Pair("parse? via zmalloc <- main", 30),
                          Pair("libx.so+0x2a via std::vector::reserve", 25),
                          Pair("[no stack]", 2)));
}

TEST(FindingsTest, NamesInlinedCallsAndMissingStacks) {
  EXPECT_THAT(Find({{1, {kParse, kWithInlined}, 3},
                    {2, {kMain, kStart}, 2},
                    {3, {}, 1, StackEnd::kOverflow}}),
              ElementsAre(Pair("parse? <- inner <- outer", 3), Pair("main", 2),
                          Pair("[overflow]", 1)));
}

TEST(FindingsTest, ADoubtDoesNotSeemToTakeBackANamesakesVerdict) {
  Reading reading;
  reading.snapshot = SnapshotOf(
      {{1, {kParse, kMain, kStart}, 30}, {2, {kParse, kWithInlined}, 20}});
  reading.names = std::make_shared<FrameNames>(TestNames());
  Explanation explanation(reading);
  ASSERT_EQ(explanation.findings.size(), 2);
  explanation.findings[1].trend.wanted_interval = 1024;
  EXPECT_THAT(StateUnsettled(explanation), StartsWith("parse? has too few"));
  explanation.findings[0].trend.verdict = Verdict::kGrowing;
  EXPECT_THAT(StateUnsettled(explanation),
              StartsWith("Another path to parse? has too few"));
}

TEST(FindingsTest, ASiteWhoseSamplesAFullLedgerLacksGetsNoVerdict) {
  Reading reading;
  reading.snapshot = SnapshotOf({{1, {kParse, kMain, kStart}, 3000}});
  reading.snapshot.header.settings.interval = 1;
  reading.snapshot.samples.push_back(
      {.size = 1000, .weight = {Weight::kOne, 1000 * Weight::kOne}});
  reading.names = std::make_shared<FrameNames>(TestNames());
  const auto verdict = [&] {
    return NameVerdict(reading, Explanation(reading).findings.at(0));
  };
  EXPECT_NE(verdict(), "cannot tell");
  reading.snapshot.header.missing_bytes = 64;
  EXPECT_EQ(verdict(), "cannot tell");
  EXPECT_THAT(StateFacts(Explanation(reading)),
              Contains(StartsWith("The ledger is full")));
}

}  // namespace
}  // namespace heapsift::cli
