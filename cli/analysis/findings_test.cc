#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "cli/analysis/sites.h"

namespace heapsift::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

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

SiteRanking Rank(const std::vector<TestSite>& sites, size_t max_sites) {
  const Snapshot snapshot = SnapshotOf(sites);
  const FrameNames names = TestNames();
  return RankSites(snapshot, SiteNames(snapshot, names), &Snapshot::Site::live,
                   max_sites);
}

std::vector<Site> Growth(const std::vector<TestSite>& earlier,
                         const std::vector<TestSite>& later) {
  const Snapshot snapshot = SnapshotOf(later);
  const FrameNames names = TestNames();
  return RankGrowth(snapshot, SiteNames(snapshot, names),
                    Baseline(SnapshotOf(earlier)))
      .value();
}

TEST(SitesTest, SplitsAWrapperByItsCallers) {
  const SiteRanking ranking =
      Rank({{1, {kZmalloc, kParse, kMain, kStart}, 10},
            {2, {kZmalloc, kReserve, kReserve, kUnnamed}, 25},
            {3, {kZmalloc, kParse, kMain, kStart}, 20},
            {4, {}, 2},
            {5, {kParse}, 1},
            {6, {kUnnamed}, 0}},
           3);
  EXPECT_EQ(ranking.total_bytes, 58);
  ASSERT_EQ(ranking.largest.size(), 3);
  EXPECT_EQ(ranking.largest[0].bytes, 30);
  EXPECT_THAT(ranking.largest[0].frames,
              ElementsAre("zmalloc", "parse?", "main"));
  EXPECT_THAT(ranking.largest[1].frames,
              ElementsAre("zmalloc", "...", "libx.so+0x2a"));
  EXPECT_THAT(ranking.largest[2].frames, ElementsAre("[no stack]"));
}

TEST(SitesTest, NamesInlinedCallsAndMissingStacks) {
  EXPECT_THAT(Rank({{1, {kZmalloc, kParse, kWithInlined, kWithInlined}, 3},
                    {2, {kMain, kStart}, 2},
                    {3, {}, 1, StackEnd::kOverflow}},
                   3)
                  .largest,
              ElementsAre(FieldsAre(ElementsAre("zmalloc", "parse?", "inner",
                                                "outer", "inner"),
                                    3),
                          FieldsAre(ElementsAre("main"), 2),
                          FieldsAre(ElementsAre("[overflow]"), 1)));
}

TEST(GrowthTest, MatchesSitesByIdWhenOneTakesAnothersPlace) {
  EXPECT_THAT(Growth({{1, {kParse}, 100}, {2, {kMain}, 50}},
                     {{3, {kZmalloc}, 30}, {2, {kMain}, 55}}),
              ElementsAre(FieldsAre(ElementsAre("zmalloc"), 30),
                          FieldsAre(ElementsAre("main"), 5)));
}

TEST(GrowthTest, StacksOfOneNameCancelOut) {
  EXPECT_THAT(
      Growth({{1, {kParse}, 40}, {2, {kParseElsewhere}, 0}, {3, {kMain}, 9}},
             {{1, {kParse}, 0}, {2, {kParseElsewhere}, 47}, {3, {kMain}, 8}}),
      ElementsAre(FieldsAre(ElementsAre("parse?"), 7)));
}

}  // namespace
}  // namespace heapsift::cli
