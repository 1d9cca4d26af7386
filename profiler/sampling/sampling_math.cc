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

double NaturalLog(double x) {
  // x = m * 2^e with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh(s).
  constexpr auto kLowest = std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  const auto bits = std::bit_cast<int64_t>(x);
  const int64_t exponent = (bits - kLowest) >> 52;
  const auto m = std::bit_cast<double>(bits - exponent * (int64_t{1} << 52));
  const double s = (m - 1) / (m + 1);
  const double t = s * s;
  const double series =
      1 + t * (1.0 / 3 + t * (1.0 / 5 + t * (1.0 / 7 + t * (1.0 / 9))));
  return static_cast<double>(exponent) * std::numbers::ln2 + 2 * s * series;
}

uint64_t Random::BytesUntilPick(uint64_t interval) {
  return static_cast<int64_t>(-NaturalLog(Uniform()) *
                              static_cast<double>(interval)) +
         1;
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
