#include "profiler/sampling/sampling_math.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace heapsift {
namespace {

// 1 - exp(-x), for x >= 0, accurate also where it is tiny.
double OneMinusExpOfNegative(double x) {
  if (x > 37) return 1;
  int halvings = 0;
  for (; x > 0x1p-6; x /= 2) ++halvings;
  double result =
      x *
      (1 - x * (1.0 / 2 - x * (1.0 / 6 - x * (1.0 / 24 - x * (1.0 / 120)))));
  // 1 - exp(-2x) = r(2 - r), where r = 1 - exp(-x).
  for (; halvings > 0; --halvings) result *= 2 - result;
  return result;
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
