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

Capture WithRssOf(std::vector<MadeSite> sites,
                  const std::function<double(double)>& mebibytes,
                  double from = 0) {
  return HandMade({{std::move(sites), [&](Process& process) {
                      SetRss(mebibytes, process, from);
                    }}});
}
double Level(double /*time*/) { return 70; }
double Rising(double time) { return 70 + time; }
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
  EXPECT_THAT(Headline(WithRssOf({leak}, Level)),
              HasSubstr("is growing in its heap, though not in RSS"));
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

TEST(GrowthTest, RssThatEndsLongBeforeTheProcessShowsNothing) {
  Capture capture = WithRssOf({kLoaded}, Level);
  capture.processes[0].live = false;
  capture.processes[0].readings.resize(60);
  EXPECT_EQ(Explanation(capture).verdict(), Verdict::kUnknown);
  EXPECT_EQ(Explanation(capture).LastSeenRss(), std::nullopt);
}

}  // namespace
}  // namespace heapsift::cli
