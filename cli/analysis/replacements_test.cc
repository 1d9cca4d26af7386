#include "cli/analysis/replacements.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "cli/analysis/advice.h"
#include "cli/analysis/explanation.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

constexpr v2::Attachment kToALargeProcess = {1, 0, uint64_t{1} << 32, 0, {}};

// After an attach, RSS gains 1 MiB/s. The sites gain these, in MiB/s.
Capture AttachedWithRises(const std::vector<double>& rates) {
  std::vector<MadeSite> sites;
  sites.reserve(rates.size());
  for (const double rate : rates) {
    sites.push_back({.stack = {"Site" + std::to_string(sites.size())},
                     .bytes = rate * 100 * kMiB,
                     .blocks = 400,
                     .born = kAllAlong,
                     .weight = 100});
  }
  Capture capture = WithRssOf(sites, Rising);
  capture.processes[0].header.attachment = kToALargeProcess;
  return capture;
}
std::vector<std::string> NamesOfGrowing(const Capture& capture) {
  const Explanation explanation(capture);
  std::vector<std::string> names;
  for (const Finding* finding : explanation.Growing())
    names.emplace_back(finding->lead.call().function);
  return names;
}

TEST(ReplacementsTest, AfterAnAttachTheSitesThatAddUpToRssGrow) {
  using testing::UnorderedElementsAre;
  const auto growing = [](const std::vector<double>& rates) {
    return NamesOfGrowing(AttachedWithRises(rates));
  };
  for (const double cache : {0.05, 0.2, 0.4, 0.55, 2.0, 10.0})
    EXPECT_THAT(growing({1, cache}), UnorderedElementsAre("Site0")) << cache;
  EXPECT_THAT(growing({0.6, 0.4}), UnorderedElementsAre("Site0", "Site1"));
  EXPECT_THAT(growing({0.6, 0.4, 3}), UnorderedElementsAre("Site0", "Site1"));
  EXPECT_THAT(growing({1, 1}), testing::IsEmpty());
  EXPECT_THAT(growing({0.1, 3}), testing::IsEmpty());
  EXPECT_THAT(growing(std::vector(5, 0.21)), testing::SizeIs(5));
}

TEST(ReplacementsTest, ACacheIsNotBlamedForALeakOfManyLinesAtItsPace) {
  for (const size_t lines : {2, 5, 20, 100}) {
    std::vector rates(lines, 1.0 / static_cast<double>(lines));
    rates.push_back(1);
    EXPECT_THAT(NamesOfGrowing(AttachedWithRises(rates)), testing::IsEmpty())
        << lines;
  }
}

TEST(ReplacementsTest, NorForALeakThatHasTooFewSamples) {
  std::vector<MadeSite> sites = {{.stack = {"Entry"},
                                  .bytes = 95 * kMiB,
                                  .born = kAllAlong,
                                  .weight = 999}};
  for (const char* name : {"A", "B", "C", "D", "E"}) {
    sites.push_back({.stack = {name},
                     .bytes = 19 * kMiB,
                     .blocks = 4,
                     .born = kAllAlong,
                     .weight = 99});
  }
  Capture capture = WithRssOf(sites, Rising);
  capture.processes[0].header.attachment = kToALargeProcess;
  EXPECT_THAT(NamesOfGrowing(capture), testing::IsEmpty());
  // It has gained more than there was to replace.
  capture.processes[0].header.attachment.anonymous = 30 << 20;
  EXPECT_THAT(NamesOfGrowing(capture), testing::Contains("Entry"));
}

TEST(ReplacementsTest, NorForARiseThatNoSiteCovers) {
  for (const double cache : {0.05, 0.2, 0.4}) {
    EXPECT_THAT(NamesOfGrowing(AttachedWithRises({cache})), testing::IsEmpty())
        << cache;
  }
}

TEST(ReplacementsTest, NorForARiseOfFiles) {
  Capture capture = AttachedWithRises({0.95});
  for (KernelReading& reading : capture.processes[0].readings)
    reading.held = reading.anonymous = 70 * kMiB;
  EXPECT_THAT(NamesOfGrowing(capture), testing::IsEmpty());
  EXPECT_FALSE(Explanation(capture).growth.heap.is_growing());
}

// The faster site may leak as well as replace.
TEST(ReplacementsTest, NorForARiseThatItFallsShortOfBesideAFasterSite) {
  for (const double cache : {0.55, 0.65}) {
    EXPECT_THAT(NamesOfGrowing(AttachedWithRises({cache, 2})),
                testing::IsEmpty())
        << cache;
  }
}

TEST(ReplacementsTest, NorForWhatAWarmUpAdded) {
  for (const double end : {30, 45, 64, 80}) {
    const auto site = [](const char* name, double mebibytes, double until) {
      return MadeSite{.stack = {name},
                      .bytes = mebibytes * kMiB,
                      .blocks = 400,
                      .born = {0, until},
                      .weight = 100};
    };
    Capture capture =
        WithRssOf({site("WarmUp", 100, end), site("Leak", 50, 100),
                   site("Entry", 15, 100)},
                  [&](double time) {
                    return 70 + time / 2 + 100 * std::min(time / end, 1.0);
                  });
    capture.processes[0].header.attachment = kToALargeProcess;
    EXPECT_THAT(NamesOfGrowing(capture), testing::ElementsAre("Leak")) << end;
  }
}

TEST(ReplacementsTest,
     LargeBlocksWhosePagesAreUnseenMayReplaceFewResidentBytes) {
  Capture capture = WithRssOf({{.stack = {"Pool"},
                                .bytes = 100 * kMiB,
                                .blocks = 1600,
                                .born = kAllAlong},
                               {.stack = {"Leak"},
                                .bytes = 100 * kMiB,
                                .blocks = 400,
                                .born = kAllAlong,
                                .weight = 1000}},
                              Rising);
  capture.processes[0].header.attachment = {1, 0, 60 << 20, 0, {}};
  EXPECT_THAT(NamesOfGrowing(capture), testing::ElementsAre("Leak"));
}

TEST(ReplacementsTest, ASmallRisingSiteDoesNotMakeALargeOneMinor) {
  Capture capture =
      WithRssOf({{.stack = {"Load"}, .bytes = 500 * kMiB, .weight = 100},
                 {.stack = {"Entry"},
                  .bytes = 20 * kMiB,
                  .blocks = 400,
                  .born = kAllAlong,
                  .weight = 100}},
                [](double time) { return 70 + time / 12; });
  capture.processes[0].header.attachment = kToALargeProcess;
  const Explanation explanation(capture);
  ASSERT_EQ(CountMayReplace(explanation.findings), 1);
  ASSERT_TRUE(explanation.growth.remainder.has_value());
  EXPECT_EQ(Advise(explanation).at(0).at(0).id, FactId::kLookAtBlocks);
}

TEST(ReplacementsTest, ASiteWhoseBlocksAreLostReplacesNone) {
  for (const std::vector<double>& rates :
       {std::vector{1.0, 1.05}, std::vector{0.3, 0.7, 0.7}}) {
    Capture capture = AttachedWithRises(rates);
    Process& process = capture.processes[0];
    SetHolders([](double /*birth*/) { return Holder{Holder::kLost}; }, process);
    for (size_t i = 1; i < process.details.size(); ++i)
      process.details[i].held.clear();
    EXPECT_THAT(NamesOfGrowing(capture), testing::ElementsAre("Site0"));
  }
}

// Its error is wide when a cache bends its curve.
TEST(ReplacementsTest, AfterAnAttachAWideErrorLetsNoHeapOutrunRss) {
  const auto still_grows = [](double rate) {
    const Trend kernel = {
        .verdict = Verdict::kGrowing, .bytes_per_second = 510, .error = 10};
    Trend heap = {.verdict = Verdict::kGrowing,
                  .bytes_per_second = rate,
                  .error = rate / 3};
    std::vector<Finding> findings(1);
    findings[0].requested = kMiB;
    DoubtReplacedHeap(kernel, findings, heap);
    return heap.is_growing();
  };
  EXPECT_TRUE(still_grows(550));
  EXPECT_FALSE(still_grows(885));
}

}  // namespace
}  // namespace heapsift::cli
