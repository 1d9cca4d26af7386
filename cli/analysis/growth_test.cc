#include "cli/analysis/growth.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "cli/analysis/explanation.h"
#include "cli/render/answer.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

double Level(double /*time*/) { return 70; }
std::string Headline(const Capture& capture) {
  return Answer(Explanation(capture), "").headline;
}

const MadeSite kLoaded = {.stack = {"Load"}, .weight = 100};

TEST(GrowthTest, TheFirstSentenceSaysWhetherItGrows) {
  const MadeSite leak = {.stack = {"Leak"}, .born = kAllAlong};
  EXPECT_THAT(Headline(WithRssOf({kLoaded}, Rising)),
              StartsWith("app (pid 10) is growing by 1"));
  EXPECT_THAT(Headline(WithRssOf({kLoaded}, Level)),
              StartsWith("app (pid 10) is steady:"));
  EXPECT_THAT(
      Headline(WithRssOf({leak}, Level)),
      HasSubstr("is growing in its heap, though not measurably in RSS"));
  EXPECT_THAT(Headline(OneProcess({kLoaded})),
              HasSubstr("may or may not be growing"));
}

TEST(GrowthTest, TheLimitFollowsTheKernelAndNotTheSites) {
  Capture capture = WithRssOf(
      {{.stack = {"Leak"}, .bytes = 8 * kMiB, .born = kAllAlong}}, Rising);
  capture.room_bytes = 60 * kMiB;
  const Explanation explanation(capture);
  EXPECT_NEAR(explanation.SecondsToLimit().value(), 60, 2);
  EXPECT_NEAR(explanation.growth.remainder.value().bytes_per_second,
              0.92 * kMiB, 0.05 * kMiB);
}

TEST(GrowthTest, SitesThatGainNothingDoNotOutrunRssThatSinks) {
  const Capture capture =
      WithRssOf({kLoaded}, [](double time) { return 70 - time / 100; });
  EXPECT_THAT(Answer(Explanation(capture), "").growth,
              testing::Not(HasSubstr("more than RSS")));
}

TEST(GrowthTest, FilesThatCanBeDroppedBringNoLimitNearer) {
  Capture capture = WithRssOf({kLoaded}, Rising);
  for (KernelReading& reading : capture.processes[0].readings)
    reading.held = reading.anonymous = 70 * kMiB;
  capture.room_bytes = 60 * kMiB;
  const Explanation explanation(capture);
  EXPECT_TRUE(explanation.growth.rss.is_growing());
  EXPECT_EQ(explanation.SecondsToLimit(), std::nullopt);
}

TEST(GrowthTest, AThinlySampledLeakGetsTheKernelsRate) {
  // Its 20 samples come to a quarter less than RSS has gained.
  const Capture capture = WithRssOf({{.stack = {"Leak"},
                                      .bytes = 70 * kMiB,
                                      .blocks = 20,
                                      .born = kAllAlong,
                                      .weight = 100}},
                                    Rising);
  const Explanation explanation(capture);
  EXPECT_NEAR(explanation.findings.at(0).trend.bytes_per_second, 0.92 * kMiB,
              0.05 * kMiB);
  EXPECT_FALSE(explanation.growth.remainder.has_value());
}

TEST(GrowthTest, AReservationIsNotSteadyWhileRssGrowsUnexplained) {
  const MadeSite arena = {
      .stack = {"Reserve"}, .bytes = 1024 * kMiB, .blocks = 1};
  const Capture level = WithRssOf({arena}, Level);
  EXPECT_TRUE(Explanation(level).findings.at(0).is_steady());
  const Capture rising = WithRssOf({arena}, Rising);
  EXPECT_FALSE(Explanation(rising).findings.at(0).is_steady());
}

TEST(GrowthTest, ARiseThatNobodySawIsSteadyOnlyIfBirthsDateIt) {
  const Capture loaded = WithRssOf({kLoaded}, Level, 100);
  EXPECT_EQ(Explanation(loaded).verdict(), Verdict::kSteady);
  const Capture reserved = WithRssOf(
      {{.stack = {"Reserve"}, .bytes = 1024 * kMiB, .blocks = 1}}, Level, 100);
  EXPECT_EQ(Explanation(reserved).verdict(), Verdict::kUnknown);
  EXPECT_TRUE(Explanation(reserved).WantsWatch());
  const Capture watched = WithRssOf(
      {{.stack = {"Reserve"}, .bytes = 1024 * kMiB, .blocks = 1}}, Rising, 97);
  EXPECT_NEAR(Explanation(watched).GrowthPerSecond(), kMiB, kMiB / 10);
}

// A few samples may be missed in a row, and with them the looks at RSS.
TEST(GrowthTest, AGapBetweenSamplesIsNoStopUntilItIsWatched) {
  const auto after_gap = [](double watched_seconds) {
    const double gap_end = 100 - watched_seconds;
    Capture capture = WithRssOf(
        {{.stack = {"Leak"},
          .bytes = 20 * kMiB,
          .blocks = 40,
          .born = {0, gap_end - 12},
          .weight = 512}},
        [&](double time) { return 200 + std::min(time, gap_end) / 8; });
    Process& process = capture.processes[0];
    const auto end = process.readings.begin() + std::lround(gap_end);
    process.readings.erase(end - 11, end);
    return capture;
  };
  const Capture unwatched = after_gap(0);
  EXPECT_EQ(Explanation(unwatched).growth.rss.past, std::nullopt);
  EXPECT_TRUE(Explanation(unwatched).growth.rss.is_growing() ||
              Explanation(unwatched).WantsWatch());
  EXPECT_TRUE(Explanation(after_gap(2)).growth.rss.past.has_value());
}

TEST(GrowthTest, ASiteThatOnlyReplacedOlderBlocksNeverGrew) {
  const auto past_with = [](const std::function<double(double)>& rss) {
    Capture capture =
        WithRssOf({{.stack = {"Entry"}, .born = {0, 64}},
                   {.stack = {"Leak"}, .bytes = 12 * kMiB, .born = kAllAlong}},
                  rss);
    capture.processes[0].header.attachment.is_attached = 1;
    return Explanation(capture).findings.at(0).trend.past.has_value();
  };
  EXPECT_FALSE(past_with([](double time) { return 70 + time / 8; }));
  EXPECT_TRUE(past_with(
      [](double time) { return 70 + time / 8 + std::min(time, 64.0); }));
}

TEST(GrowthTest, ALeakDoesNotBearOutTheGrowthOfACacheBesideIt) {
  Capture capture =
      WithRssOf({{.stack = {"Entry"}, .born = {0, 64}},
                 {.stack = {"Leak"}, .bytes = 60 * kMiB, .born = kAllAlong}},
                [](double time) { return 70 + 0.6 * time; });
  capture.processes[0].header.attachment.is_attached = 1;
  const Explanation explanation(capture);
  EXPECT_EQ(std::ranges::count_if(explanation.findings, &Finding::is_growing),
            1);
  for (const Finding& finding : explanation.findings)
    EXPECT_FALSE(finding.trend.past.has_value());
}

TEST(GrowthTest, AWorkerWithoutALedgerIsWatchedAndForbidsAForecast) {
  const auto grow = [](double from) {
    return [=](Process& process) { SetRss(Rising, process, from); };
  };
  Capture capture = HandMade(
      {{{{.stack = {"Leak"}, .bytes = 100 * kMiB, .born = kAllAlong}}, grow(0)},
       {{}, grow(96)}});
  capture.processes[1].header.version = 0;
  capture.room_bytes = 60 * kMiB;
  EXPECT_TRUE(Explanation(capture).WantsWatch());
  capture.watch = Watch{4, 8 * kMiB};
  EXPECT_NEAR(Explanation(capture).growth.unrecorded_per_second, kMiB,
              kMiB / 10);
  EXPECT_EQ(Explanation(capture).SecondsToLimit(), std::nullopt);
  const Explanation explanation(capture);
  EXPECT_EQ(explanation.SecondsToLimit(explanation.findings.at(0)),
            std::nullopt);
  EXPECT_THAT(Headline(capture), HasSubstr("is growing by more than 1"));
}

TEST(GrowthTest, SoonAfterAnAttachSteadyAllowsLess) {
  Capture capture =
      WithRssOf({}, [](double time) { return 1000 + time / 5.5; });
  EXPECT_TRUE(Explanation(capture).growth.rss.is_steady());
  capture.processes[0].header.attachment.is_attached = 1;
  EXPECT_FALSE(Explanation(capture).growth.rss.is_steady());
}

TEST(GrowthTest, AStepInAWatchIsPartOfItsPace) {
  for (const double step : {97.5, 98.5, 99.5}) {
    const Capture capture = WithRssOf(
        {{.stack = {"Reserve"}, .bytes = 1024 * kMiB, .blocks = 1}},
        [&](double time) { return 30 + time + (time > step ? 2 : 0); }, 96);
    EXPECT_NEAR(Explanation(capture).GrowthPerSecond(), 1.5 * kMiB, 0.3 * kMiB)
        << step;
  }
}

TEST(GrowthTest, ReadingsThatAreScrapesApartShowThePace) {
  Capture capture = WithRssOf(
      {{.stack = {"Reserve"}, .bytes = 1024 * kMiB, .blocks = 1}}, Rising, 70);
  std::vector<KernelReading>& readings = capture.processes[0].readings;
  const int64_t last = readings.back().monotonic_nanos;
  std::erase_if(readings, [&](const KernelReading& reading) {
    return (last - reading.monotonic_nanos) % 10'000'000'000 != 0;
  });
  ASSERT_EQ(readings.size(), 4);
  EXPECT_NEAR(Explanation(capture).GrowthPerSecond(), kMiB, kMiB / 10);
  readings.erase(readings.begin(), readings.end() - 1);
  EXPECT_FALSE(Explanation(capture).findings.at(0).is_steady());
}

TEST(GrowthTest, AMeanRateThatIsNotThePresentOneIsSaidToo) {
  const auto growth_of = [](const Capture& capture) {
    return Explanation(capture).growth.rss;
  };
  EXPECT_EQ(growth_of(WithRssOf({kLoaded}, Rising)).mean_per_second, 0);
  const Trend hasty = growth_of(
      WithRssOf({kLoaded}, [](double time) { return 70 + time * time / 100; }));
  EXPECT_NEAR(hasty.bytes_per_second, 2 * kMiB, 0.2 * kMiB);
  EXPECT_NEAR(hasty.mean_per_second, kMiB, 0.2 * kMiB);
}

TEST(GrowthTest, NoLimitIsForetoldWhileRssIsLevel) {
  Capture capture = WithRssOf({{.stack = {"Leak"}, .born = kAllAlong}}, Level);
  capture.room_bytes = 60 * kMiB;
  const Explanation explanation(capture);
  ASSERT_TRUE(explanation.findings.at(0).is_growing());
  EXPECT_EQ(explanation.SecondsToLimit(), std::nullopt);
  EXPECT_EQ(explanation.SecondsToLimit(explanation.findings[0]), std::nullopt);
}

TEST(GrowthTest, AWatchAloneForetellsNoLimit) {
  Capture capture = WithRssOf({}, Rising, 96);
  capture.processes[0].header.version = 0;
  capture.watch = Watch{4, 4 * kMiB};
  capture.room_bytes = 60 * kMiB;
  const Explanation explanation(capture);
  ASSERT_TRUE(explanation.growth.held.is_growing());
  EXPECT_EQ(explanation.SecondsToLimit(), std::nullopt);
}

TEST(GrowthTest, AHeapThatIsNotDividedDoesNotGrowInBlocksInUse) {
  Capture capture = WithRssOf({}, Rising);
  capture.processes[0].header.attachment.is_attached = 1;
  capture.watch = Watch{2, 2 * kMiB};
  capture.watch->changes.emplace()[kMallocInUse] = 2 * kMiB;
  capture.accounts.emplace().parts[kMallocInUse] = 170 * kMiB;
  EXPECT_EQ(Explanation(capture).growth.remainder.value().part, kMallocInUse);
  capture.accounts->undivided = 170 * kMiB;
  EXPECT_EQ(Explanation(capture).growth.remainder.value().part, std::nullopt);
}

TEST(GrowthTest, AThinSiteStopsWithRss) {
  const Capture capture = WithRssOf(
      {{.stack = {"Fill"}, .blocks = 16, .born = {0, 82}, .weight = 100}},
      [](double time) { return 10 + 0.8 * std::min(time, 82.0); });
  const Explanation explanation(capture);
  EXPECT_EQ(explanation.verdict(), Verdict::kUnknown);
  EXPECT_NEAR(explanation.findings.at(0).trend.past.value().seconds_ago, 18, 6);
}

TEST(GrowthTest, WorkersDoNotEachAddTheSharedMemoryThatTheyTouch) {
  const auto worker = [](Process& process) {
    SetRss(Rising, process);
    for (KernelReading& reading : process.readings)
      reading.anonymous = 10 * kMiB;
  };
  const Capture capture =
      HandMade({{{kLoaded}, [](Process& process) { SetRss(Level, process); }},
                {{}, worker},
                {{}, worker}});
  EXPECT_FALSE(Explanation(capture).growth.rss.is_growing());
}

// Each has its parent's 70 MiB, and 10 of its own.
Capture WithWorkers(double first_start) {
  std::vector<MadeProcess> processes = {
      {{kLoaded}, [](Process& process) { SetRss(Level, process); }}};
  for (int i = 0; i < 20; ++i) {
    const double start = first_start + (98 - first_start) * i / 20;
    processes.push_back({{}, [start](Process& process) {
                           process.header.process.parent_pid = 10;
                           process.header.process.start_monotonic_nanos +=
                               static_cast<int64_t>(start * 1e9);
                           SetRss([](double /*time*/) { return 80; }, process,
                                  start + 1);
                         }});
  }
  return HandMade(processes);
}

TEST(GrowthTest, WorkersThatPileUpAreGrowthAndYoungOnesAreNoProofOfItsLack) {
  const Capture piled = WithWorkers(1);
  EXPECT_NEAR(Explanation(piled).GrowthPerSecond(), 2 * kMiB, 0.3 * kMiB);
  const Capture replaced = WithWorkers(80);
  EXPECT_EQ(Explanation(replaced).verdict(), Verdict::kUnknown);
}

TEST(GrowthTest, WorkersThatAreAttachedOneByOneAreNotNew) {
  Capture capture = WithWorkers(1);
  for (Process& process : capture.processes) {
    process.header.process.parent_pid = 0;
    process.header.attachment.is_attached = 1;
  }
  EXPECT_EQ(Explanation(capture).verdict(), Verdict::kUnknown);
  EXPECT_THAT(Answer(Explanation(capture), "").growth,
              testing::Not(HasSubstr("are new")));
}

TEST(GrowthTest, TinySitesThatDoubleAreNotSteady) {
  const Capture capture =
      OneProcess({{.stack = {"Tiny"}, .bytes = 8192, .born = kAllAlong}});
  EXPECT_FALSE(Explanation(capture).findings.at(0).is_steady());
}

TEST(GrowthTest, RssThatEndsLongBeforeTheProcessShowsNothing) {
  Capture capture = WithRssOf({kLoaded}, Level);
  capture.processes[0].live = false;
  capture.processes[0].resident_bytes.reset();
  capture.processes[0].readings.resize(60);
  EXPECT_EQ(Explanation(capture).verdict(), Verdict::kUnknown);
  EXPECT_EQ(Explanation(capture).LastSeenRss(), std::nullopt);
}

}  // namespace
}  // namespace heapsift::cli
