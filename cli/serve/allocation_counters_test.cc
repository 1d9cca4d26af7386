#include "cli/serve/allocation_counters.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace heapsift::cli {
namespace {

using Totals = std::map<uint64_t, int64_t>;  // By address.
constexpr uint64_t kRetired = 0;

struct Allocated {
  uint64_t id;
  uint64_t address;  // Of its one frame.
  int64_t bytes;
  const char* tenant = nullptr;  // A label.
};

Capture CaptureOf(const std::vector<Allocated>& sites, int64_t retired) {
  Capture capture;
  Snapshot& records = capture.stacks.records;
  Process& process = capture.processes.emplace_back();
  capture.stacks.stack_of_missing = records.AddStack({{}, StackEnd::kRetired});
  for (const Allocated& site : sites) {
    const Frame frames[] = {MakeFrame(1, site.address)};
    const uint32_t set = site.tenant != nullptr ? records.labels.size() + 1 : 0;
    if (set != 0) {
      records.labels.push_back(
          {set, records.AddText("tenant"), records.AddText(site.tenant)});
    }
    process.sites.push_back(
        {.id = site.id,
         .stack = records.AddStack({frames, StackEnd::kComplete}),
         .label_set = set,
         .allocated = {site.bytes / 10, site.bytes}});
  }
  if (retired != 0) {
    process.sites.push_back({.id = UINT64_MAX,
                             .stack = capture.stacks.stack_of_missing,
                             .allocated = {retired / 10, retired}});
  }
  const auto names = std::make_shared<FrameNames>(records.frames);
  for (size_t i = 0; i < names->frames().size(); ++i) {
    const FrameNames::Line line = {
        names->Intern("F" + std::to_string(FrameAddress(names->frames()[i])))};
    names->SetLines(i, {&line, 1});
  }
  capture.stacks.names = names;
  return capture;
}

Totals Scrape(AllocationCounters& counters, const std::vector<Allocated>& sites,
              int64_t retired = 0) {
  Capture capture = CaptureOf(sites, retired);
  EXPECT_TRUE(counters.Apply(capture).ok());
  const Snapshot& records = capture.stacks.records;
  Totals totals;
  for (const Site& site : capture.root().sites) {
    EXPECT_EQ(site.allocated.objects, site.allocated.bytes / 10);
    if (site.allocated.bytes == 0) continue;
    const auto frames = records.Frames(records.stacks[site.stack]);
    totals[frames.empty() ? kRetired : FrameAddress(frames[0])] +=
        site.allocated.bytes;
  }
  return totals;
}

TEST(AllocationCountersTest, AStackKeepsWhatWasServedUnderIt) {
  AllocationCounters counters;
  EXPECT_EQ(Scrape(counters, {{1, 7, 100}, {2, 8, 50}}, 30),
            (Totals{{7, 100}, {8, 50}, {kRetired, 30}}));
  // The first had 20 more before it retired.
  EXPECT_EQ(Scrape(counters, {{2, 8, 60}}, 150),
            (Totals{{7, 100}, {8, 60}, {kRetired, 50}}));
  // It returns in two sites, as when threads race.
  EXPECT_EQ(Scrape(counters, {{2, 8, 60}, {3, 7, 10}, {4, 7, 20}}, 150),
            (Totals{{7, 130}, {8, 60}, {kRetired, 50}}));
  // The second retires and returns between two scrapes.
  EXPECT_EQ(Scrape(counters, {{5, 8, 90}, {3, 7, 10}, {4, 7, 20}}, 210),
            (Totals{{7, 130}, {8, 150}, {kRetired, 50}}));
}

TEST(AllocationCountersTest, AnOlderReadingChangesNothing) {
  AllocationCounters counters;
  const Totals newer = Scrape(counters, {{1, 7, 100}, {3, 9, 10}}, 50);
  EXPECT_EQ(Scrape(counters, {{1, 7, 90}, {2, 8, 50}}), newer);
  EXPECT_EQ(Scrape(counters, {{1, 7, 100}, {3, 9, 10}}, 50), newer);
}

TEST(AllocationCountersTest, ASiteThatWasOnlyLeftOutIsNotCountedAgain) {
  AllocationCounters counters;
  Scrape(counters, {}, 1000);
  EXPECT_EQ(Scrape(counters, {{1, 7, 830}}, 200),
            (Totals{{7, 30}, {kRetired, 1000}}));
}

TEST(AllocationCountersTest, ARetiredStackKeepsItsNamesAndLabels) {
  AllocationCounters counters;
  Scrape(counters, {{1, 7, 100, "old"}});
  Scrape(counters, {}, 100);
  Capture capture = CaptureOf({{2, 8, 10, "new"}}, 100);
  ASSERT_TRUE(counters.Apply(capture).ok());
  const Snapshot& records = capture.stacks.records;
  const FrameNames& names = *capture.stacks.names;
  std::map<std::string_view, std::string_view> tenants;
  for (const Site& site : capture.root().sites) {
    for (const Snapshot::Label& label : records.labels) {
      if (label.label_set != site.label_set) continue;
      const Frame leaf = records.Frames(records.stacks[site.stack])[0];
      tenants[names.Function(names.PositionOf(leaf))] =
          records.Text(label.value);
    }
  }
  EXPECT_THAT(tenants, testing::ElementsAre(testing::Pair("F7", "old"),
                                            testing::Pair("F8", "new")));
}

TEST(AllocationCountersTest, BeyondItsLimitsNothingIsCountedTwice) {
  AllocationCounters counters({.shown_stacks = 1, .hidden_stacks = 1});
  Scrape(counters, {{1, 7, 100}, {2, 8, 50}, {3, 9, 20}});
  EXPECT_EQ(Scrape(counters, {{3, 9, 20}}, 150), (Totals{{7, 100}, {9, 20}}));
  EXPECT_EQ(Scrape(counters, {{3, 9, 20}, {4, 8, 10}}, 150),
            (Totals{{7, 100}, {8, 60}, {9, 20}}));
  EXPECT_EQ(Scrape(counters, {}, 180), (Totals{{7, 100}}));
  EXPECT_EQ(Scrape(counters, {{5, 8, 10}}, 180), (Totals{{7, 100}, {8, 10}}));
}

}  // namespace
}  // namespace heapsift::cli
