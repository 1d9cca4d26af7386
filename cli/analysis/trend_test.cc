#include "cli/analysis/trend.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using Shape = std::function<double(double)>;

// An exact curve of 100 MiB times `shape`, which takes the share of the life.
Trend TrendOf(const Shape& shape, double life = 100) {
  Curve curve;
  curve.is_of_kernel = true;
  for (const double time : MomentsUntil(life))
    curve.points.push_back({time, 100 * kMiB * shape(time / life)});
  return JudgeTrend(curve, kOfSites);
}

double Sawtooth(double x) { return x - std::floor(x); }

TEST(TrendTest, ARateIsThePresentOne) {
  const struct {
    const char* name;
    Shape shape;
    double last_slope;
  } cases[] = {
      {"even", [](double x) { return x; }, 1},
      {"a square root", [](double x) { return std::sqrt(x); }, 0.5},
      {"a cube", [](double x) { return x * x * x; }, 3},
      {"exponential", [](double x) { return std::exp(5 * (x - 1)); }, 5},
      {"halved", [](double x) { return std::min(x, 0.25 + x / 2); }, 0.5},
      {"doubled", [](double x) { return std::max(x, 2 * x - 0.5); }, 2},
      {"late", [](double x) { return 1 + std::max(x - 0.8, 0.0); }, 1},
      {"in bursts", [](double x) { return std::floor(9.5 * x) / 9.5; }, 1},
      {"under batches", [](double x) { return x + Sawtooth(7.7 * x) / 4; }, 1},
      {"after one drop", [](double x) { return x < 0.3 ? 5 * x : x - 0.3; }, 1},
      {"doubling",
       [](double x) { return std::exp2(std::ceil(std::log2(1.3 * x + 1e-9))); },
       1.3},
  };
  for (const auto& one : cases) {
    const Trend trend = TrendOf(one.shape);
    EXPECT_TRUE(trend.is_growing()) << one.name;
    EXPECT_NEAR(trend.bytes_per_second / kMiB, one.last_slope,
                one.last_slope / 5)
        << one.name;
  }
}

// As when the process is throttled, or stops for a collection.
TEST(TrendTest, APauseInsideAStepDoesNotMakeTwoOfIt) {
  for (const double step : {0.4375, 0.875}) {
    for (const double pause : {0.02, 0.04, 0.06}) {
      for (const double done : {0.2, 0.5, 0.8}) {
        const Trend trend = TrendOf([&](double x) {
          if (x > step && x < step + pause) return (1 + done) * step;
          return step * std::exp2(std::ceil(std::log2(x / step + 1e-9)));
        });
        SCOPED_TRACE(testing::Message() << step << " " << pause << " " << done);
        EXPECT_TRUE(trend.is_in_steps);
        EXPECT_NEAR(trend.bytes_per_second / kMiB, 1, 0.1);
      }
    }
  }
}

// As after an attach, where the first step frees a block that has no sample.
TEST(TrendTest, AStepFromNothingDoesNotCountInABuffersRate) {
  Curve curve;
  for (const double time : MomentsUntil(100)) {
    const double level =
        time < 5
            ? 0
            : 20 * kMiB * std::exp2(std::ceil(std::log2((time + 15) / 20)));
    curve.points.push_back({time, level, time < 65 ? level : 0});
  }
  const Trend trend = JudgeTrend(curve, kOfSites);
  EXPECT_TRUE(trend.is_in_steps);
  EXPECT_NEAR(trend.bytes_per_second / kMiB, 1, 0.05);
}

TEST(TrendTest, LoadsAndThenALeakAreNoBufferThatDoubles) {
  const auto loads = [](double x) {
    return 0.1 + (x > 0.1 ? 0.05 : 0) + (x > 0.25 ? 0.05 : 0);
  };
  for (const double slope : {1, 5}) {
    const auto leak = [&](double x) { return slope * std::max(x - 0.8, 0.0); };
    const Trend even = TrendOf([&](double x) { return loads(x) + leak(x); });
    EXPECT_NEAR(even.bytes_per_second / kMiB, slope, slope / 5);
    const Trend bursts = TrendOf(
        [&](double x) { return loads(x) + leak(std::floor(25 * x) / 25); });
    EXPECT_NEAR(bursts.bytes_per_second / kMiB, slope, slope / 5);
  }
  EXPECT_FALSE(TrendOf([](double x) {
                 return 0.5 + (x > 0.1) + (x > 0.3) + (x > 0.55) + (x > 0.65);
               }).is_in_steps);
}

TEST(TrendTest, WhatOnlyLooksLikeALeakIsNeitherGrowingNorSteady) {
  const struct {
    const char* name;
    Shape shape;
  } cases[] = {
      {"a batch that is nearly done",
       [](double x) { return Sawtooth(2.95 * x); }},
      {"the morning of a day",
       [](double x) { return 2 + std::sin(8.4 * std::numbers::pi * x); }},
      {"one late load", [](double x) { return x < 0.9 ? 1 : 2; }},
      {"a load just now", [](double x) { return x < 0.995 ? 1 : 2; }},
      {"soon after a drop", [](double x) { return Sawtooth(1.25 * x); }},
      {"a backlog that drains", [](double x) { return 1 - x / 2; }},
  };
  for (const auto& one : cases)
    EXPECT_EQ(TrendOf(one.shape).verdict, Verdict::kUnknown) << one.name;
}

TEST(TrendTest, SteadyMeansLevelForHalfALife) {
  EXPECT_TRUE(TrendOf([](double x) { return std::min(x, 0.4); }).is_steady());
  EXPECT_TRUE(
      TrendOf([](double x) { return -std::expm1(-10 * x); }).is_steady());
  const Trend stopped = TrendOf([](double x) { return std::min(x, 0.7); });
  EXPECT_EQ(stopped.verdict, Verdict::kUnknown);
  ASSERT_TRUE(stopped.past.has_value());
  EXPECT_NEAR(stopped.past->bytes_per_second, kMiB, kMiB / 10);
  EXPECT_NEAR(stopped.past->seconds_ago, 30, 1);
}

TEST(TrendTest, AnHourOfAMonthCounts) {
  constexpr double kMonth = 30 * 86'400;
  constexpr double kHour = 1.0 / 720;
  const Trend begun =
      TrendOf([](double x) { return 1 + std::max(x - 1 + kHour, 0.0) / kHour; },
              kMonth);
  EXPECT_NEAR(begun.bytes_per_second, 100 * kMiB / 3600, 10 * kMiB / 3600);
  EXPECT_NEAR(begun.seconds, 3600, 600);
  EXPECT_FALSE(TrendOf([](double x) { return std::min(x, 1 - kHour); }, kMonth)
                   .is_growing());
}

TEST(TrendTest, AGuessIsNoEvidence) {
  Curve curve = {.points = {{0, kMiB}, {100, kMiB}}};
  EXPECT_TRUE(JudgeTrend(curve, kOfSites).is_steady());
  curve.guessed_bytes = kMiB / 4;
  EXPECT_EQ(JudgeTrend(curve, kOfSites).verdict, Verdict::kUnknown);
}

TEST(TrendTest, AFewSamplesThatComeAndGoAreNoChange) {
  const auto doubt_at = [](double sample_bytes) {
    Curve curve;
    curve.sample_bytes = sample_bytes;
    for (const double time : MomentsUntil(100)) {
      const double level = (time > 70 && time < 80 ? 7 : 1) * kMiB;
      curve.points.push_back({time, level, level, 0, level * sample_bytes});
    }
    return JudgeTrend(curve, kOfSites).doubt;
  };
  EXPECT_EQ(doubt_at(kMiB), Trend::kTooFewSamples);
  EXPECT_EQ(doubt_at(kMiB / 100), Trend::kUneven);
}

}  // namespace
}  // namespace heapsift::cli
