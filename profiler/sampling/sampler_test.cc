#include "profiler/sampling/sampler.h"

#include <gtest/gtest.h>

#include <cmath>

#include "profiler/sampling/sampling_math.h"

namespace heapsift {
namespace {

// The bytes that one allocation adds to the estimate.
double Allocate(Sampler& sampler, size_t size, uint64_t interval) {
  if (!sampler.Charge(size)) return 0;
  const uint64_t sampled_at = sampler.Decide(size, interval);
  const auto bytes = static_cast<double>(size);
  return sampled_at == 0 ? 0 : bytes / SampleProbability(bytes, sampled_at);
}

TEST(SamplingMath, AgreesWithLibm) {
  Random random(1);
  for (int i = 0; i < 10000; ++i) {
    const double x = std::pow(random.Uniform(), 1 + i % 8);
    const uint64_t fraction = random.Next() >> i % 64 | 1;
    ASSERT_NEAR(static_cast<double>(NegativeLog(fraction)) * 0x1p-32,
                -std::log(static_cast<double>(fraction) * 0x1p-64), 2e-8);
    const double size = std::ceil(x * 3e7);
    ASSERT_NEAR(SampleProbability(size, 524288) / -std::expm1(-size / 524288),
                1, 1e-9);
  }
}

TEST(Sampler, IsUnbiasedForEachThreadsFirstAllocation) {
  constexpr int kThreads = 200000;
  double estimate = 0;
  for (int i = 0; i < kThreads; ++i) {
    Sampler sampler;
    sampler.Seed(Mix(i));
    estimate += Allocate(sampler, 100, 1000);
  }
  EXPECT_NEAR(estimate, 100.0 * kThreads,
              4 * std::sqrt(1000 * 100.0 * kThreads));
}

TEST(Sampler, IsUnbiasedAtIntervalsBeyondTheLongestCountdown) {
  constexpr double kTotal = 1e6 * (1 << 20);
  constexpr uint64_t kInterval = 100 << 20;
  Sampler sampler;
  double estimate = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    estimate += Allocate(sampler, 1 << 20, kInterval);
  }
  EXPECT_NEAR(estimate, kTotal, 4 * std::sqrt(kInterval * kTotal));
}

TEST(Sampler, IsUnbiasedWhileTheIntervalKeepsChanging) {
  constexpr double kTotal = 4e6 * 64;
  Sampler sampler;
  double estimate = 0;
  for (int i = 0; i < 4'000'000; ++i) {
    estimate += Allocate(sampler, 64, i / 50 % 2 == 0 ? 1 : 4096);
  }
  EXPECT_NEAR(estimate, kTotal, 4 * std::sqrt(4096 * kTotal));
}

TEST(Sampler, GoesOnAfterAChargeThatWasNeverSettled) {
  Sampler sampler;
  ASSERT_TRUE(sampler.Charge(1000));
  EXPECT_EQ(Allocate(sampler, 8, 1), 8);
}

TEST(Sampler, ResumesWithinTheLongestCountdown) {
  Sampler sampler;
  EXPECT_EQ(Allocate(sampler, 1024, 0), 0);
  uint64_t missed = 0;
  while (Allocate(sampler, 1024, 1) == 0) missed += 1024;
  EXPECT_LE(missed, Sampler::kLongestCountdown);
}

TEST(SamplingMath, FailuresBeforeASuccessHaveTheRightMean) {
  constexpr int kDraws = 100'000;
  Random random(1);
  for (const uint32_t odds : {1, 2, 7, 64}) {
    double tries = 0;
    for (int i = 0; i < kDraws; ++i)
      tries += 1 + random.FailuresBeforeOneIn(odds);
    EXPECT_NEAR(tries / kDraws, odds, 0.015 * odds);
  }
}

}  // namespace
}  // namespace heapsift
