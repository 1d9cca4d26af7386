#include "profiler/sampling/sampling_math.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace heapsift {
namespace {

// 1 - exp(-x), for x up to 1/16 and however tiny.
constexpr double SeriesFor(double x) {
  const double square = x * x;
  // In pairs of terms, so that few steps wait for others.
  return x * (1 - x / 2) +
         square * x *
             ((1.0 / 6 - x * (1.0 / 24)) +
              square * ((1.0 / 120 - x * (1.0 / 720)) + square * (1.0 / 5040)));
}

// exp(-x) at each multiple of `step` sixteenths.
template <size_t kCount>
constexpr std::array<double, kCount> Decay(int step) {
  std::array<double, kCount> powers{};
  double power = 1;
  for (double& entry : powers) {
    entry = power;
    for (int i = 0; i < step; ++i) power *= 1 - SeriesFor(1.0 / 16);
  }
  return powers;
}

// 1 - exp(-x), for x >= 0.
double OneMinusExpOfNegative(double x) {
  static constexpr auto kByUnits = Decay<37>(16);
  static constexpr auto kBySixteenths = Decay<16>(1);
  if (x < 1.0 / 16) return SeriesFor(x);
  if (x >= kByUnits.size()) return 1;
  const auto sixteenths = static_cast<int>(x * 16);
  return 1 - kByUnits[sixteenths / 16] * kBySixteenths[sixteenths % 16] *
                 (1 - SeriesFor(x - sixteenths / 16.0));
}

uint64_t ToFixedPoint(double value) {
  // Never negative, and lround would need libm.
  return static_cast<int64_t>(std::min(value * Weight::kOne + 0.5, 0x1p62));
}

}  // namespace

uint64_t NegativeLog(uint64_t fraction) {
  constexpr int64_t kOne = int64_t{1} << 32;
  constexpr auto kLn2 = static_cast<int64_t>(std::numbers::ln2 * kOne);
  constexpr auto kLowest = static_cast<int64_t>(std::numbers::sqrt2 / 2 * kOne);
  // The fraction is m / 2^halvings with m in [sqrt(1/2), sqrt(2)), and
  // ln m = 2 atanh(s).
  int halvings = std::countl_zero(fraction);
  auto m = static_cast<int64_t>(fraction << halvings >> 32);
  if (m < kLowest) {
    m *= 2;
    ++halvings;
  }
  const int64_t s = (m - kOne) * kOne / (m + kOne);
  const int64_t t = s * s >> 32;
  int64_t series = kOne / 9;
  for (const int64_t term : {kOne / 7, kOne / 5, kOne / 3, kOne}) {
    series = term + (t * series >> 32);
  }
  return halvings * kLn2 - (s * series >> 31);
}

uint64_t Random::BytesUntilPick(uint64_t interval) {
  const __uint128_t bytes = __uint128_t{NegativeLog(Next() | 1)} * interval;
  return static_cast<uint64_t>(bytes >> 32) + 1;
}

uint64_t Random::FailuresBeforeOneIn(uint32_t odds) {
  if (odds <= 1) return 0;
  return NegativeLog(Next() | 1) / NegativeLog(UINT64_MAX - UINT64_MAX / odds);
}

double SampleProbability(double size, uint64_t interval) {
  if (interval <= 1) return 1;
  return OneMinusExpOfNegative(std::max(size, 1.0) /
                               static_cast<double>(interval));
}

Weight SampleWeight(uint64_t size, double probability) {
  const uint64_t objects = ToFixedPoint(1 / probability);
  return {objects, objects * size};
}

}  // namespace heapsift
