#include "cli/analysis/trend.h"

#include <algorithm>
#include <cmath>

#include "cli/analysis/fit.h"
#include "cli/analysis/rise.h"

namespace heapsift::cli {
namespace {

// Of a rise. A site that has not changed needs one fewer to be steady.
constexpr double kFewestSamples = 6;
// Of the life. Young blocks that are older leave too little to judge by.
constexpr double kMostYoung = 1.0 / 3;
// Of the old blocks' mean pace. The survivors of a cache that evicts at random
// come ever faster towards the present.
constexpr double kMostHaste = 2;
// A level that is fewer deviations than this above nothing is not worth a fit.
constexpr double kFewestDeviations = 4;
// Of what a steady curve may gain. A rise that adds less is not worth a word.
constexpr double kShareOfASmallRise = 0.25;

class Judge {
 public:
  Judge(const Curve& curve, const Tolerance& tolerance)
      : curve_(curve),
        tolerance_(tolerance),
        least_rise_(std::max(tolerance.least_rise,
                             (kFewestSamples - 0.5) * curve.sample_bytes)) {}

  std::optional<Rise> PresentRise() const;
  std::optional<PastGrowth> PastRise() const;
  Trend Steadiness() const;

 private:
  std::optional<Rise> RiseOf(const Curve& curve) const {
    return FindRise(curve, least_rise_, tolerance_.doubt);
  }
  std::optional<Rise> RiseOfOldBlocks() const;
  bool KeepsOldBlocksSince(double time) const;
  double MostNoiseSince(double time) const;

  const Curve& curve_;
  const Tolerance& tolerance_;
  const double least_rise_;
};

// Ages show a leak that the noise of a working set hides. But a cache of
// long-lived blocks has such ages too, so the level must not speak against it.
std::optional<Rise> Judge::RiseOfOldBlocks() const {
  const double young = curve_.young_seconds;
  if (young == 0 || young > kMostYoung * curve_.now()) return std::nullopt;
  const Curve old = curve_.OfOldBlocks();
  const std::optional<Rise> rise = RiseOf(old);
  if (!rise || old.now() - rise->onset < young) return std::nullopt;
  // The start-up would make any level seem to rise.
  const double from = std::max(rise->onset, 2 * kStartUpShare * old.now());
  const double seconds = old.now() - from;
  const double gain = old.GainSince(from);
  if (rise->rate.value * seconds > kMostHaste * gain) return std::nullopt;
  const Curve whole = curve_.Until(old.now());
  const bool is_mostly_young = curve_.level() > 2 * old.level();
  const auto agrees_over = [&](double length) {
    const Estimate seen =
        FitStretch(Stretch(whole, length), least_rise_).straight_rise;
    const double expected = old.GainSince(old.now() - length);
    return seen.value > expected - 2 * seen.deviation &&
           (is_mostly_young || length < seconds || seen.value > expected / 2);
  };
  const bool agrees = agrees_over(seconds) && agrees_over(seconds / 2);
  return agrees ? rise : std::nullopt;
}

std::optional<Rise> Judge::PresentRise() const {
  const std::optional<Rise> by_level = RiseOf(curve_);
  const std::optional<Rise> by_age = RiseOfOldBlocks();
  if (!by_level || !by_age) return by_level ? by_level : by_age;
  // Old blocks may be only a part of what grows, and their pace is a past one.
  const bool is_whole = std::abs(by_level->rate.value - by_age->rate.value) <
                        2 * by_level->rate.deviation;
  const double lag = curve_.young_seconds / curve_.now();
  return is_whole && by_age->RelativeError() + lag < by_level->RelativeError()
             ? by_age
             : by_level;
}

// Judges the curve as it was when it first reached its present level.
std::optional<PastGrowth> Judge::PastRise() const {
  const double middle = curve_.now() / 2;
  const double slack = std::max(least_rise_ / kFewestSamples / 2,
                                std::sqrt(curve_.Variance(middle, middle)));
  const double end =
      std::ranges::find_if(curve_.points, [&](const Curve::Point& point) {
        return point.level >= curve_.level() - slack;
      })->time;
  const double pause = curve_.now() - end;
  if (pause == 0 || pause > end || curve_.GainSince(middle) < least_rise_)
    return std::nullopt;
  const std::optional<Rise> rise = RiseOf(curve_.Until(end));
  // Noise alone reaches a level early.
  if (!rise || rise->rate.value * pause < 2 * curve_.NoiseSince(end))
    return std::nullopt;
  return PastGrowth{rise->rate.value, end - rise->onset, pause};
}

// Whether blocks born since then have outlived those that get freed.
bool Judge::KeepsOldBlocksSince(double time) const {
  const double end = curve_.now() - curve_.young_seconds;
  if (curve_.young_seconds == 0 || end <= time) return false;
  const Curve old = curve_.OfOldBlocks();
  return old.GainSince(time) > least_rise_;
}

// Of a difference between two levels. A thin curve may happen to have no
// samples, and so no noise, at both of its ends.
double Judge::MostNoiseSince(double time) const {
  double variance = curve_.Variance(time, curve_.now());
  for (const Curve::Point& point : curve_.points) {
    if (point.time >= time)
      variance = std::max(variance, 2 * point.freed_variance);
  }
  return std::sqrt(variance);
}

// An equivalence test, on the later half of the life.
Trend Judge::Steadiness() const {
  const double now = curve_.now();
  const Stretch half(curve_, now / 2);
  const double allowed = std::max(tolerance_.steady_share * curve_.level(),
                                  tolerance_.steady_bytes);
  const double noise = curve_.NoiseSince(half.start);
  const auto [lowest, highest] = std::ranges::minmax(half.levels);
  Estimate rise = {curve_.level() - half.levels.front(), noise};
  // Were its samples those of a leak, each would have had an even chance to be
  // in this half.
  const bool has_enough_samples =
      (kFewestSamples - 1) * curve_.points.back().kept_variance <=
      curve_.level() * curve_.level();
  bool is_small = false;
  if (noise == 0 && highest - lowest < 1) {
    rise.deviation = curve_.sample_bytes;
    is_small = has_enough_samples;
  } else if (highest - lowest + kSureDeviations * noise < allowed / 2) {
    is_small = has_enough_samples;
  } else if (tolerance_.is_worth_a_fit &&
             curve_.level() > kFewestDeviations * noise) {
    rise = FitStretch(half, least_rise_).straight_rise;
    // The fit trusts a noisy step less than the quiet on either side of it, and
    // makes little of a leap at the very end.
    const double third = half.seconds / 3;
    const double plain_rise = curve_.MeanLevel(now - third, now) -
                              curve_.MeanLevel(half.start, half.start + third);
    is_small = std::abs(rise.value) + 2 * rise.deviation < allowed &&
               std::abs(plain_rise) < allowed &&
               curve_.level() - lowest < allowed + kSureDeviations * noise;
  }
  Trend trend = {.bytes_per_second = rise.value / half.seconds,
                 .error = 2 * rise.deviation / half.seconds,
                 .seconds = half.seconds};
  if (curve_.guessed_bytes > allowed / 2) {
    trend.doubt = Trend::kUnseen;
  } else if (KeepsOldBlocksSince(half.start)) {
    trend.doubt = Trend::kUneven;
  } else if (is_small) {
    trend.verdict = Verdict::kSteady;
  } else {
    const bool is_noise =
        curve_.sample_bytes > 0 &&
        highest - lowest <=
            allowed + kSureDeviations * MostNoiseSince(half.start);
    trend.doubt = is_noise ? Trend::kTooFewSamples : Trend::kUneven;
  }
  return trend;
}

// A reader would multiply the rate by its duration, and expect the gain.
double OtherMeanRate(const Curve& curve, const Rise& rise) {
  constexpr double kNotableFactor = 1.4;
  const double seconds = curve.now() - rise.onset;
  const double mean = curve.GainSince(rise.onset) / seconds;
  const double deviation =
      std::hypot(rise.rate.deviation, curve.NoiseSince(rise.onset) / seconds);
  const auto [low, high] = std::minmax(mean, rise.rate.value);
  return !rise.filled_share && low > 0 && high > kNotableFactor * low &&
                 high - low > 2 * deviation
             ? mean
             : 0;
}

}  // namespace

void Trend::Scale(double factor) {
  bytes_per_second *= factor;
  error *= factor;
  mean_per_second *= factor;
  if (past) past->bytes_per_second *= factor;
}

Trend JudgeTrend(const Curve& curve, const Tolerance& tolerance) {
  if (curve.now() < ShortestRise(0)) return {.doubt = Trend::kTooYoung};
  const Judge judge(curve, tolerance);
  if (!tolerance.is_worth_a_fit) return judge.Steadiness();
  if (const std::optional<Rise> rise = judge.PresentRise()) {
    return {.verdict = Verdict::kGrowing,
            .bytes_per_second = rise->rate.value,
            .error = 2 * rise->rate.deviation,
            .seconds = curve.now() - rise->onset,
            .mean_per_second = OtherMeanRate(curve, *rise),
            .is_in_steps = rise->filled_share.has_value(),
            .filled_share = rise->filled_share.value_or(1)};
  }
  Trend trend = judge.Steadiness();
  trend.past = judge.PastRise();
  // What came unseen may have come during the pause.
  if (curve.is_of_kernel && trend.past &&
      curve.guessed_bytes > kNotableShareOfRate * trend.past->bytes_per_second *
                                trend.past->seconds_ago)
    return {.doubt = Trend::kUnseen};
  if (!trend.is_steady() || !trend.past) return trend;
  // A leak may have paused only just after the middle of the life.
  if (curve.GainSince(curve.now() / 2) >
      kShareOfASmallRise * tolerance.steady_share * curve.level()) {
    trend.verdict = Verdict::kUnknown;
    trend.doubt = Trend::kUneven;
  } else {
    trend.past.reset();
  }
  return trend;
}

}  // namespace heapsift::cli
