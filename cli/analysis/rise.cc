#include "cli/analysis/rise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

namespace heapsift::cli {
namespace {

// A rise must have lasted for this share of the life, within these bounds.
constexpr double kShortestShare = 0.1;
constexpr double kShortestSeconds = 1.5;
constexpr double kLongestWait = 300;

// Each stretch is that much of the one before, and takes its place if its
// relative error is that much of the other's.
constexpr double kNextStretch = 0.7;
constexpr double kClearlyLess = 0.9;
// A shape that misses the levels by so many bytes misses their rise by that
// many times as much. A rise may be only the undoing of a fall.
constexpr double kRiseErrorOfMisfit = 6;
constexpr double kRiseErrorOfRipple = 3;

// Of the doubt, this much may be that nothing has happened at all.
constexpr double kLevelShareOfDoubt = 0.02;
// One deviation of the fitted rate, as a share of it.
constexpr double kMostError = 0.5;
// A rise must be that many times any fall before it, or else it may be the next
// turn of a cycle. But no turn lasts for most of a life, and beside a rise that
// has lasted for a good part of it, one fall makes no cycle.
constexpr double kRiseOverFall = 1.25;
constexpr double kShareOfNoTurn = 0.55;
constexpr double kShareOfOneTurn = 0.3;
// And that many times what a cache would add, if a longer stretch has given
// that a fair chance.
constexpr double kRiseOverFading = 2.5;
constexpr double kLeastChanceOfFading = 0.2;
// No one step may be more of it than this.
constexpr double kLargestStep = 0.45;
// Of a rise. Up to here, it has hardly begun.
constexpr double kNearFoot = 0.01;
// Under this share of its pace it stalls, and it has stopped once a stall is
// that many times as long as any before.
constexpr double kPaceOfAStall = 0.1;
constexpr double kStallsThatEnd = 3;

// The falls since the start-up, each less one deviation of the sampling. One
// ends when half of it has been made up.
class Falls {
 public:
  explicit Falls(const Curve& curve);

  double Greatest() const { return greatest_.level(); }
  double Second() const { return second_.level(); }
  // What a rise from `onset` has to exceed.
  double Before(double onset) const {
    const double share = 1 - onset / greatest_.now();
    return share > kShareOfNoTurn    ? 0
           : share > kShareOfOneTurn ? second_.At(onset).level
                                     : greatest_.At(onset).level;
  }

 private:
  Curve greatest_;  // Up to each point.
  Curve second_;
};

Falls::Falls(const Curve& curve) {
  std::array<double, 2> ended = {};  // The two greatest.
  Curve::Point highest;
  Curve::Point lowest;
  double open = 0;
  for (const Curve::Point& point : curve.points) {
    if (point.level >= highest.level ||
        point.time < kStartUpShare * curve.now() ||
        (open > 0 && 2 * point.level > highest.level + lowest.level)) {
      ended = {std::max(ended[0], open), std::clamp(open, ended[1], ended[0])};
      highest = lowest = point;
      open = 0;
    } else if (point.level < lowest.level) {
      lowest = point;
      open = std::max(
          open, highest.level - point.level -
                    std::sqrt(highest.freed_variance + point.freed_variance));
    }
    greatest_.points.push_back({point.time, std::max(ended[0], open)});
    second_.points.push_back(
        {point.time, std::clamp(open, ended[1], ended[0])});
  }
}

// The most that two cells after `onset` have added for good.
double GreatestStep(const Stretch& stretch, double onset) {
  Stretch::Knots floor = stretch.levels;
  double step = 0;
  for (size_t i = Stretch::kCells; i-- > 0 && stretch.TimeOf(i) >= onset;) {
    floor[i] = std::min(floor[i], floor[i + 1]);
    step = std::max(step, floor[std::min(i + 2, Stretch::kCells)] - floor[i]);
  }
  return step;
}

// Whether the curve has stood still for longer than its own habits and the gaps
// between samples explain.
bool HasStopped(const Curve& curve, const Rise& rise, double least_rise) {
  const double rate = rise.rate.value;
  // A spike is no height to be stalled at.
  std::vector<Curve::Point> floor = curve.points;
  for (size_t i = floor.size() - 1; i-- > 0;)
    floor[i].level = std::min(floor[i].level, floor[i + 1].level);
  const auto stall_at = [&](size_t point) {
    const Curve::Point& end = floor[point];
    double start = end.time;
    for (size_t i = point; i-- > 0 && floor[i].time >= rise.onset;) {
      const Curve::Point& earlier = floor[i];
      if (end.level - earlier.level <=
          kPaceOfAStall * rate * (end.time - earlier.time))
        start = earlier.time;
    }
    return end.time - start;
  };
  const double stall = stall_at(curve.points.size() - 1);
  const double began = curve.now() - stall;
  const double noise = curve.NoiseSince(began);
  if (stall < kShortestSeconds ||
      rate * stall < std::max(least_rise, kSureDeviations * noise))
    return false;
  for (size_t point = curve.points.size(); point-- > 0;) {
    const double time = curve.points[point].time;
    if (time < rise.onset) break;
    if (time <= began && kStallsThatEnd * stall_at(point) > stall) return false;
  }
  return true;
}

// A long stretch dates the onset coarsely, and may take it for the start-up's.
double LastMomentAtFoot(const Curve& curve, const Rise& rise) {
  const double foot = curve.At(rise.onset).level;
  const double near = kNearFoot * (curve.level() - foot);
  double last = rise.onset;
  for (const Curve::Point& point : curve.points) {
    if (point.time > last && point.level <= foot + near) last = point.time;
  }
  const double onset = last - near / rise.rate.value;
  // A level that falls back to its foot now and then has risen all the same.
  return onset > rise.onset && curve.MeanLevel(rise.onset, last) <= foot + near
             ? onset
             : rise.onset;
}

// A buffer that grows by a factor is full at each of its steps, so its pace is
// that from the foot of one step to the foot of the next. No shape of the model
// would give that, and between two steps it would seem to have stopped.
class Staircase {
 public:
  explicit Staircase(const Stretch& stretch);

  std::optional<Rise> AsRise() const;

 private:
  struct Step {
    double height() const { return top - foot; }

    double time;  // The mean of its gains' times.
    double start, end, foot, top;
  };

  // A step is a run of parts with that many times the mean pace.
  static constexpr int kParts = 4 * Stretch::kCells;
  static constexpr double kPaceOfAStep = 2;
  // Of the wait before it. The process may pause inside a step, so the runs
  // that begin in that time are one.
  static constexpr double kLongestStep = 0.5;
  static constexpr size_t kFewestSteps = 3;
  static constexpr double kShareInSteps = 0.8;
  // Of the level at a step, of its height, and of the wait before it.
  static constexpr double kLeastFactor = 1.2;
  // At an even pace, heights and waits grow alike. A step that is that many
  // times higher than its wait explains is something else that has begun.
  static constexpr double kHighestStep = 2;
  // Of a step's height: what the level may gain on either side of it.
  static constexpr double kMostCreep = 0.25;
  // The next step may come that much later than the pace would have it.
  static constexpr double kLatestStep = 1.5;

  void Add(const Step& run);
  bool StartsFromNothing() const;
  bool GrowsByFactor() const;

  const Stretch& stretch_;
  const Curve& curve_;
  std::vector<Step> steps_;
};

Staircase::Staircase(const Stretch& stretch)
    : stretch_(stretch), curve_(stretch.curve) {
  const double least_gain =
      kPaceOfAStep * (curve_.level() - stretch.levels.front()) / kParts;
  const auto time_of = [&](double part) {
    return stretch.start + stretch.seconds * part / kParts;
  };
  for (int i = 0; i < kParts && least_gain > 0; ++i) {
    const int first = i;
    const double foot = curve_.At(time_of(i)).level;
    double top = foot;
    double moment = 0;
    for (; i < kParts; ++i) {
      const double gain = curve_.At(time_of(i + 1)).level - top;
      if (gain < least_gain) break;
      moment += time_of(i + 0.5) * gain;
      top += gain;
    }
    if (first > 0 && i > first)
      Add({moment / (top - foot), time_of(first), time_of(i), foot, top});
  }
}

void Staircase::Add(const Step& run) {
  if (steps_.size() >= 2 &&
      run.start - steps_.back().start <
          kLongestStep * (steps_.back().time - steps_.end()[-2].time)) {
    Step& step = steps_.back();
    step.time = std::lerp(step.time, run.time,
                          run.height() / (step.height() + run.height()));
    step.end = run.end;
    step.top = std::max(step.top, run.top);
  } else if (run.height() >
             kSureDeviations * std::sqrt(curve_.Variance(run.start, run.end))) {
    steps_.push_back(run);
  }
}

// Then the first step has made the buffer, or has freed one without a sample,
// as after an attach. Its foot and its height say nothing.
bool Staircase::StartsFromNothing() const {
  return !curve_.is_of_kernel &&
         2 * steps_[0].foot * steps_[1].top < steps_[1].foot * steps_[0].top;
}

bool Staircase::GrowsByFactor() const {
  if (steps_.size() < kFewestSteps) return false;
  const Step& last = steps_.back();
  const Step& before = steps_.end()[-2];
  const Step& earliest = steps_.end()[-3];
  const double wait = last.time - before.time;
  const double factor = wait / (before.time - earliest.time);
  const Curve::Point between = curve_.At(last.time - wait / 2);
  const double creep = kMostCreep * last.height();
  double in_steps = 0;
  for (const Step& step : steps_) in_steps += step.height();
  const double share = in_steps / (curve_.level() - steps_.front().foot);
  // Each step of a buffer frees the one before, but RSS does not show that.
  return factor > kLeastFactor && last.end - last.start < kLongestStep * wait &&
         (before.height() > kLeastFactor * earliest.height() ||
          (&earliest == steps_.data() && StartsFromNothing())) &&
         last.height() < kHighestStep * factor * before.height() &&
         last.top > kLeastFactor * last.foot &&
         (curve_.is_of_kernel || between.freed_since > last.foot / 2) &&
         std::abs(between.level - last.foot) < creep &&
         curve_.level() - last.top < creep && share >= kShareInSteps &&
         share <= 1 / kShareInSteps;
}

std::optional<Rise> Staircase::AsRise() const {
  if (!GrowsByFactor()) return std::nullopt;
  const Step& first = steps_[StartsFromNothing() ? 1 : 0];
  const Step& last = steps_.back();
  const double span = last.time - first.time;
  const double rate = (last.foot - first.foot) / span;
  const double filled = last.foot + rate * (curve_.now() - last.time);
  if (rate <= 0 ||
      filled - last.foot > kLatestStep * (curve_.level() - last.foot))
    return std::nullopt;
  // Each of the two times may be off by a part.
  const double error =
      std::hypot(std::sqrt(curve_.Variance(first.time, last.time)),
                 rate * 2 * stretch_.seconds / kParts);
  return Rise{
      {rate, error / span},
      std::max(first.time - (first.foot - stretch_.levels.front()) / rate,
               stretch_.start),
      std::min(filled / curve_.level(), 1.0)};
}

// Under cycles that are too quick for the knots or for a history, a fit sees
// mostly wander. Means over long parts of the life are free of those.
std::optional<Rise> RiseOfMeans(const Curve& curve, double least_rise) {
  constexpr int kParts = 5;
  // Of the mean gain from one part to the next.
  constexpr double kLeastGain = 0.4;
  const double start = 1.5 * kStartUpShare * curve.now();
  const double part = (curve.now() - start) / kParts;
  std::array<double, kParts> means;
  for (int i = 0; i < kParts; ++i)
    means[i] = curve.MeanLevel(start + i * part, start + (i + 1) * part);
  const double rise = means.back() - means.front();
  const double noise =
      std::sqrt(curve.Variance(start + part / 2, curve.now() - part / 2));
  if (rise < std::max(least_rise, kSureDeviations * noise)) return std::nullopt;
  const double mean_gain = rise / (kParts - 1);
  double squares = 0;
  for (int i = 1; i < kParts; ++i) {
    const double gain = means[i] - means[i - 1];
    if (gain < kLeastGain * mean_gain) return std::nullopt;
    squares += (gain - mean_gain) * (gain - mean_gain);
  }
  const double last_gain = means.back() - means.end()[-2];
  const double gain_before = means.end()[-2] - means.end()[-3];
  return Rise{
      {(3 * last_gain + gain_before) / (4 * part),
       std::sqrt((squares + noise * noise) / (kParts - 2)) / (2 * part)},
      start};
}

class RiseFinder {
 public:
  RiseFinder(const Curve& curve, double least_rise, double doubt)
      : curve_(curve),
        least_rise_(least_rise),
        doubt_(doubt),
        shortest_(ShortestRise(curve.now())),
        falls_(curve) {}

  std::optional<Rise> Run() &&;

 private:
  void Try(const Stretch& stretch);
  bool StandsOut(const Stretch& stretch, double onset, double fall) const;

  const Curve& curve_;
  const double least_rise_;
  const double doubt_;
  const double shortest_;
  const Falls falls_;
  // What the longer stretches have shown.
  Fit::Fading fading_;
  double ripple_ = 0;
  std::optional<Rise> best_;
};

bool RiseFinder::StandsOut(const Stretch& stretch, double onset,
                           double fall) const {
  const double seconds = curve_.now() - onset;
  const double rise = curve_.GainSince(onset);
  const double faded =
      fading_.chance > 0
          ? fading_.remaining * std::expm1(seconds / fading_.seconds)
          : 0;
  return seconds >= shortest_ &&
         rise >= std::max({least_rise_, kRiseOverFall * fall,
                           kRiseOverFading * faded}) &&
         kLargestStep * rise >=
             GreatestStep(stretch, onset) - falls_.Greatest();
}

void RiseFinder::Try(const Stretch& stretch) {
  const Fit fit = FitStretch(stretch, least_rise_);
  if (fit.fading.chance > std::max(fading_.chance, kLeastChanceOfFading))
    fading_ = fit.fading;
  // What was a ripple in a longer stretch is no change of pace in this one.
  const double ripple = ripple_;
  if (2 * fit.chance_of_growth > 1) ripple_ = std::max(ripple_, fit.ripple);
  const double fall =
      falls_.Before(fit.onset + stretch.seconds / Stretch::kCells);
  // Where nothing has been freed, each sample is proof of growth at its time.
  const bool may_be_noise =
      std::max({falls_.Greatest(), curve_.At(fit.onset).freed_since,
                curve_.At((fit.onset + curve_.now()) / 2).freed_since}) >=
      curve_.sample_bytes / 2;
  if (fit.chance_of_growth < 1 - doubt_ ||
      fit.chance_of_level > kLevelShareOfDoubt * doubt_ ||
      (may_be_noise && fit.rate.deviation > kMostError * fit.rate.value) ||
      !StandsOut(stretch, fit.onset, fall))
    return;
  Rise rise = {fit.rate, fit.onset};
  rise.rate.deviation = std::hypot(
      fit.rate.deviation, std::max({kRiseErrorOfRipple * ripple,
                                    kRiseErrorOfMisfit * fit.misfit, fall}) /
                              (curve_.now() - fit.onset));
  if (rise.RelativeError() > 1) return;
  if (best_) {
    best_->onset = rise.onset = std::min(rise.onset, best_->onset);
    if (rise.RelativeError() > kClearlyLess * best_->RelativeError()) return;
  }
  best_ = rise;
}

std::optional<Rise> RiseFinder::Run() && {
  for (double seconds = curve_.now(); seconds >= shortest_;) {
    const Stretch stretch(curve_, seconds);
    seconds *= kNextStretch;
    if (stretch.levels.back() - std::ranges::min(stretch.levels) <
        std::max(least_rise_, kRiseOverFall * falls_.Before(stretch.start)))
      continue;
    const std::optional<Rise> steps =
        best_ ? std::nullopt : Staircase(stretch).AsRise();
    if (steps && curve_.now() - steps->onset >= shortest_ &&
        curve_.GainSince(steps->onset) > kRiseOverFall * falls_.Greatest())
      return steps;
    Try(stretch);
  }
  if (!best_ && falls_.Greatest() > least_rise_ &&
      falls_.Second() > falls_.Greatest() / 2 && curve_.now() > 2 * shortest_)
    return RiseOfMeans(curve_, least_rise_);
  if (!best_ || HasStopped(curve_, *best_, least_rise_)) return std::nullopt;
  best_->onset = LastMomentAtFoot(curve_, *best_);
  return best_;
}

}  // namespace

double ShortestRise(double seconds_lived) {
  return std::clamp(kShortestShare * seconds_lived, kShortestSeconds,
                    kLongestWait);
}

std::optional<Rise> FindRise(const Curve& curve, double least_rise,
                             double doubt) {
  return RiseFinder(curve, least_rise, doubt).Run();
}

}  // namespace heapsift::cli
