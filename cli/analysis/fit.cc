#include "cli/analysis/fit.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace heapsift::cli {
namespace {

// Within this file, a stretch lasts from 0 to 1, and its levels span about 1.
constexpr size_t kCells = Stretch::kCells;
constexpr size_t kKnots = kCells + 1;
using Knots = Stretch::Knots;
using Matrix = std::array<Knots, kKnots>;

// The prior of each family of shapes, which its members share evenly.
constexpr double kPriorOfLevel = 0.25;
constexpr double kPriorOfLine = 0.25;
constexpr double kPriorOfLateRamps = 0.1;
constexpr double kPriorOfWarmUps = 0.12;
constexpr double kPriorOfEndedRamps = 0.04;
constexpr double kPriorOfTwoPaces = 0.1;
constexpr double kPriorOfCurves = 0.14;
// A pace shows only in several cells. In fewer, it may as well be a step.
constexpr size_t kFewestCellsOfAPace = 4;
// Of the pace before it. A slower one must show by its own rise.
constexpr double kLeastShareOfPace = 0.25;
// Smooth shapes: x^power, and e^(exponent x). From the fading exponent down,
// under 2% of the first pace is left at the end.
constexpr std::array kPowers = {0.5, 0.7, 1.5, 2.0, 3.0};
constexpr std::array kExponents = {-16.0, -11.0, -8.0, -5.5, -4.0,
                                   -2.0,  1.5,   3.0,  5.0};
constexpr double kFadingExponent = -4;

// No program is exactly regular, so some wander is always allowed.
constexpr double kLeastWander = 0.005;
constexpr std::array kWanders = {0.01, 0.02, 0.04, 0.08, 0.16, 0.32};
constexpr double kPriorOfNoWander = 0.5;
// The correlation of a bounded wander, from one knot to the next.
constexpr std::array kPersistences = {0.0, 0.7};
// A wander that comes round again, as a daily load does: its periods in cells,
// and how much of it lasts from one knot to the next. It is tried only where
// the level falls by the least of its sizes.
constexpr std::array kPeriods = {3.0, 3.8, 4.8, 6.0, 8.0};
constexpr std::array kCycleSizes = {0.05, 0.12, 0.3};
constexpr double kPersistenceOfCycles = 0.96;
constexpr double kPriorOfCycles = 0.2;
// So large that the first level is free.
constexpr double kVarianceOfOffset = 100;
// The births in so many cells on either side give a cell's expected births.
constexpr size_t kCellsOfPace = 3;
// Levels that cross a shape this often wave about it. With fewer, it misfits.
constexpr size_t kCrossingsOfAWave = 5;
// Beyond this many deviations, sampling is no explanation.
constexpr double kSamplingDeviations = 4;

double Position(size_t knot) { return static_cast<double>(knot) / kCells; }

double Dot(const Knots& a, const Knots& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The chance that a normal variable is above 0.
double ChanceAboveZero(double mean, double variance) {
  return std::erfc(-mean / std::sqrt(2 * variance)) / 2;
}

// Turns correlated noise into independent noise, by Cholesky's factor.
class Whitener {
 public:
  explicit Whitener(const Matrix& covariance) : factor_(covariance) {
    for (size_t i = 0; i < kKnots; ++i) {
      for (size_t j = 0; j <= i; ++j) {
        double rest = factor_[i][j];
        for (size_t k = 0; k < j; ++k) rest -= factor_[i][k] * factor_[j][k];
        factor_[i][j] = j < i ? rest / factor_[j][j] : std::sqrt(rest);
      }
      log_determinant_ += 2 * std::log(factor_[i][i]);
    }
  }

  Knots operator()(Knots values) const {
    for (size_t i = 0; i < kKnots; ++i) {
      for (size_t k = 0; k < i; ++k) values[i] -= factor_[i][k] * values[k];
      values[i] /= factor_[i][i];
    }
    return values;
  }
  double log_determinant() const { return log_determinant_; }

 private:
  Matrix factor_;
  double log_determinant_ = 0;
};

struct Wander {
  double log_prior;
  bool is_cycle;
  Matrix covariance;
};

const std::vector<Wander>& Wanders() {
  static const std::vector<Wander> wanders = [] {
    std::vector<Wander> all = {{std::log(kPriorOfNoWander), false, {}}};
    // `between` takes the earlier knot, and the cells to the later one.
    const auto add = [&](double prior, double size, bool is_cycle,
                         const auto& between) {
      all.push_back({std::log(prior), is_cycle, {}});
      for (size_t i = 0; i < kKnots; ++i) {
        for (size_t j = 0; j <= i; ++j)
          all.back().covariance[i][j] =
              size * size * between(j, static_cast<double>(i - j));
      }
    };
    const double prior = (1 - kPriorOfNoWander - kPriorOfCycles) /
                         (kWanders.size() * (kPersistences.size() + 1));
    for (const double size : kWanders) {
      add(prior, 2 * size, false,
          [](size_t knot, double /*cells*/) { return Position(knot); });
      for (const double persistence : kPersistences) {
        add(prior, size, false, [&](size_t /*knot*/, double cells) {
          return std::pow(persistence, cells);
        });
      }
    }
    for (const double size : kCycleSizes) {
      for (const double period : kPeriods) {
        add(kPriorOfCycles / (kCycleSizes.size() * kPeriods.size()), size, true,
            [&](size_t /*knot*/, double cells) {
              return std::pow(kPersistenceOfCycles, cells) *
                     std::cos(2 * std::numbers::pi * cells / period);
            });
      }
    }
    return all;
  }();
  return wanders;
}

// It rises from 0 to 1.
struct Smooth {
  Knots values;
  double last_slope;
  double exponent;  // 0 for a power.
};

const std::vector<Smooth>& Smooths() {
  static const std::vector<Smooth> smooths = [] {
    std::vector<Smooth> all;
    for (const double power : kPowers) {
      all.push_back({{}, power, 0});
      for (size_t i = 0; i < kKnots; ++i)
        all.back().values[i] = std::pow(Position(i), power);
    }
    for (const double k : kExponents) {
      all.push_back({{}, k * std::exp(k) / std::expm1(k), k});
      for (size_t i = 0; i < kKnots; ++i)
        all.back().values[i] = std::expm1(k * Position(i)) / std::expm1(k);
    }
    return all;
  }();
  return smooths;
}

// The covariance of the sampling error, in bytes squared.
Matrix SamplingCovariance(const Stretch& stretch) {
  const Curve& curve = stretch.curve;
  std::array<Curve::Point, kKnots> at;
  for (size_t i = 0; i < kKnots; ++i) at[i] = curve.At(stretch.TimeOf(i));
  // By its own births alone, an empty cell would seem to be known exactly.
  Knots kept = {};
  for (size_t i = 1; i < kKnots; ++i) {
    const size_t first = i - std::min(i, kCellsOfPace + 1);
    const size_t last = std::min(i + kCellsOfPace, kCells);
    kept[i] = kept[i - 1] + (at[last].kept_variance - at[first].kept_variance +
                             curve.sample_bytes * curve.sample_bytes) /
                                static_cast<double>(last - first);
  }
  // What has been freed was replaced in about the time in which its share of
  // the level builds up.
  const auto share_freed = [&](size_t i) {
    return at[i].freed_since / std::max(at[i].level, 1.0);
  };
  double most = 0;
  for (size_t i = 0; i < kKnots; ++i) most = std::max(most, share_freed(i));
  size_t cells = 1;
  while (share_freed(kCells - cells) < most * (1 - 1 / std::numbers::e))
    if (++cells == kCells) break;
  const double persistence = 1 - 1.0 / static_cast<double>(cells);

  Matrix covariance;
  for (size_t i = 0; i < kKnots; ++i) {
    double correlation = 1;
    for (size_t j = i + 1; j-- > 0; correlation *= persistence) {
      covariance[i][j] =
          kept[j] +
          correlation * std::sqrt(at[i].freed_variance * at[j].freed_variance);
    }
  }
  return covariance;
}

// A mixture of normal distributions, whose weights come as logarithms.
class Mixture {
 public:
  void Add(double log_weight, double mean = 0, double variance = 0) {
    constexpr double kNegligible = 25;
    if (log_weight < scale_ - kNegligible) return;
    if (log_weight > scale_) {
      const double shrink = std::exp(scale_ - log_weight);
      for (double* sum : {&weight_, &first_, &second_}) *sum *= shrink;
      scale_ = log_weight;
    }
    const double weight = std::exp(log_weight - scale_);
    weight_ += weight;
    first_ += weight * mean;
    second_ += weight * (variance + mean * mean);
  }

  // Whether that weight would be the greatest so far.
  bool IsExceededBy(double log_weight) const { return log_weight > scale_; }
  double ShareOf(const Mixture& whole) const {
    return weight_ / whole.weight_ * std::exp(scale_ - whole.scale_);
  }
  Estimate Times(double unit) const {
    if (weight_ == 0) return {};
    const double mean = first_ / weight_;
    return {unit * mean,
            unit * std::sqrt(std::max(second_ / weight_ - mean * mean, 0.0))};
  }

 private:
  double scale_ = -1e300;
  double weight_ = 0;
  double first_ = 0;
  double second_ = 0;
};

// The height of one shape, whose prior is normal with a deviation of 1.
struct Height {
  // The products of the whitened shape with itself and with the levels.
  Height(double square, double product)
      : variance(1 / (square + 1)),
        mean(product * variance),
        log_gain((product * mean + std::log(variance)) / 2) {}

  double variance;
  double mean;
  double log_gain;  // Over a level shape.
};

class Fitter {
 public:
  Fitter(const Stretch& stretch, double least_rise);

  Fit Run() &&;

 private:
  void Prepare(const Wander& wander);
  // Of the ramp that rises by 1 between two knots.
  double RampTimesLevels(size_t from, size_t to) const {
    return (hinge_products_[from] - hinge_products_[to]) / Position(to - from);
  }
  double RampTimesHinge(size_t from, size_t to, size_t hinge) const {
    return (gram_[from][hinge] - gram_[to][hinge]) / Position(to - from);
  }
  double RampSquared(size_t from, size_t to) const {
    return (RampTimesHinge(from, to, from) - RampTimesHinge(from, to, to)) /
           Position(to - from);
  }
  void WeighRamps();
  void WeighTwoPaces();
  void WeighSmooths(const Whitener& whiten);
  // Counts the part of a shape's weight for which `margin` is above 0 as
  // growth. Returns true if it is the likeliest such shape so far.
  bool AddRising(double log_weight, Estimate margin, double slope,
                 double slope_variance);
  void MeasureResiduals(Fit& fit) const;

  const Stretch& stretch_;
  double unit_;  // In bytes.
  double least_rise_;
  Knots levels_;
  Matrix sampling_;
  // Whether the level can have stayed the same from each knot on. It cannot if
  // it has gained more than was there to be freed.
  std::array<bool, kKnots> may_end_;
  bool falls_;

  // Under the present wander. A hinge is 0 up to its knot, and then has slope
  // 1.
  double log_level_ = 0;  // The weight of a level shape, but for its prior.
  Knots white_levels_ = {};
  Knots hinge_products_ = {};
  Matrix gram_ = {};

  Mixture all_, level_, rising_, fading_, straight_;
  Knots likeliest_ = {};  // Of the rising shapes.
  size_t onset_ = 0;
  Fit::Fading likeliest_fading_;
};

Knots Ramp(size_t from, size_t to, double height) {
  Knots values;
  for (size_t i = 0; i < kKnots; ++i)
    values[i] =
        height * Position(std::clamp(i, from, to) - from) / Position(to - from);
  return values;
}

Fitter::Fitter(const Stretch& stretch, double least_rise)
    : stretch_(stretch), sampling_(SamplingCovariance(stretch)) {
  const auto [lowest, highest] = std::ranges::minmax(stretch.levels);
  unit_ = std::max({highest - lowest, least_rise, 1.0});
  least_rise_ = least_rise / unit_;
  for (size_t i = 0; i < kKnots; ++i) {
    levels_[i] = (stretch.levels[i] - lowest) / unit_;
    for (size_t j = 0; j <= i; ++j) {
      sampling_[i][j] = sampling_[i][j] / (unit_ * unit_) + kVarianceOfOffset +
                        kLeastWander * kLeastWander * (Position(j) + (i == j));
    }
    const Curve::Point point = stretch.curve.At(stretch.TimeOf(i + 0.5));
    may_end_[i] =
        stretch.curve.level() - point.level <=
            point.freed_since +
                kSamplingDeviations * std::sqrt(2 * point.freed_variance) +
                kLeastWander * unit_ ||
        stretch.curve.sample_bytes == 0;
  }
  falls_ =
      std::ranges::adjacent_find(levels_, [](double earlier, double later) {
        return earlier - later > kCycleSizes.front() / 2;
      }) != levels_.end();
  // Wander about a level would have gone down too.
  if (stretch.curve.sample_bytes == 0 && !falls_ &&
      levels_.back() > levels_.front())
    may_end_[0] = false;
}

void Fitter::Prepare(const Wander& wander) {
  Matrix covariance = sampling_;
  for (size_t i = 0; i < kKnots; ++i) {
    for (size_t j = 0; j <= i; ++j) covariance[i][j] += wander.covariance[i][j];
  }
  const Whitener whiten(covariance);
  white_levels_ = whiten(levels_);
  log_level_ =
      wander.log_prior -
      (whiten.log_determinant() + Dot(white_levels_, white_levels_)) / 2;
  Matrix hinges = {};
  for (size_t i = 0; i < kCells; ++i) {
    hinges[i] = whiten(Ramp(i, kCells, Position(kCells - i)));
    hinge_products_[i] = Dot(hinges[i], white_levels_);
    for (size_t j = 0; j <= i; ++j)
      gram_[i][j] = gram_[j][i] = Dot(hinges[i], hinges[j]);
  }
  WeighSmooths(whiten);
}

bool Fitter::AddRising(double log_weight, Estimate margin, double slope,
                       double slope_variance) {
  all_.Add(log_weight);
  const double chance =
      ChanceAboveZero(margin.value, margin.deviation * margin.deviation);
  if (chance == 0) return false;
  log_weight += std::log(chance);
  const bool is_likeliest = rising_.IsExceededBy(log_weight);
  rising_.Add(log_weight, slope, slope_variance);
  return is_likeliest;
}

void Fitter::WeighRamps() {
  constexpr size_t kLastOnset = kCells - kFewestCellsOfAPace;
  static const double log_of_late = std::log(kPriorOfLateRamps / kLastOnset);
  static const double log_of_warm_up = std::log(kPriorOfWarmUps / kCells);
  static const double log_of_ended =
      std::log(kPriorOfEndedRamps / (kCells * (kCells - 1) / 2.0));
  if (may_end_[0]) {
    all_.Add(log_level_ + std::log(kPriorOfLevel));
    level_.Add(log_level_ + std::log(kPriorOfLevel));
  }
  for (size_t to = 1; to <= kCells; ++to) {
    for (size_t from = 0; from < to && (to == kCells || may_end_[to]); ++from) {
      // Whether a long rise has ended just now is not for these few knots to
      // say.
      if (to < kCells && to > kLastOnset &&
          to - from >= 2 * kFewestCellsOfAPace)
        continue;
      const Height height(RampSquared(from, to), RampTimesLevels(from, to));
      const double log_fit = log_level_ + height.log_gain;
      if (to < kCells || from > kLastOnset) {
        all_.Add(log_fit + (from == 0 ? log_of_warm_up : log_of_ended));
        continue;
      }
      if (from == 0) straight_.Add(log_fit, height.mean, height.variance);
      const double length = Position(kCells - from);
      if (AddRising(
              log_fit + (from == 0 ? std::log(kPriorOfLine) : log_of_late),
              {height.mean, std::sqrt(height.variance)}, height.mean / length,
              height.variance / (length * length))) {
        likeliest_ = Ramp(from, kCells, height.mean);
        onset_ = from;
      }
    }
  }
}

void Fitter::WeighTwoPaces() {
  constexpr size_t kLastChange = kCells - kFewestCellsOfAPace;
  for (size_t change = 1; change <= kLastChange; ++change) {
    const double before = Position(change);
    const double after = 1 - before;
    // The inverse of the two heights' precision matrix.
    const double first_square = RampSquared(0, change) + 1;
    const double last_square = RampSquared(change, kCells) + 1;
    const double cross = RampTimesHinge(0, change, change) / after;
    const double determinant = first_square * last_square - cross * cross;
    const double first_product = RampTimesLevels(0, change);
    const double last_product = RampTimesLevels(change, kCells);
    const double first =
        (last_square * first_product - cross * last_product) / determinant;
    const double last =
        (first_square * last_product - cross * first_product) / determinant;
    const double last_variance = first_square / determinant;

    const double least = std::clamp(kLeastShareOfPace * first / before * after,
                                    0.0, least_rise_);
    if (!AddRising(log_level_ + std::log(kPriorOfTwoPaces / kLastChange) +
                       (first * first_product + last * last_product -
                        std::log(determinant)) /
                           2,
                   {last - least,
                    may_end_[change] ? std::sqrt(last_variance) : kLeastWander},
                   last / after, last_variance / (after * after)))
      continue;
    const Knots early = Ramp(0, change, first);
    std::ranges::transform(early, Ramp(change, kCells, last),
                           likeliest_.begin(), std::plus());
    // It is one rise if the two paces are alike.
    const double ratio = (first / before) / (last / after);
    onset_ =
        ratio > kLeastShareOfPace && ratio < 1 / kLeastShareOfPace ? 0 : change;
  }
}

void Fitter::WeighSmooths(const Whitener& whiten) {
  const double log_prior =
      std::log(kPriorOfCurves / static_cast<double>(Smooths().size()));
  for (const Smooth& smooth : Smooths()) {
    const Knots white = whiten(smooth.values);
    const Height height(Dot(white, white), Dot(white, white_levels_));
    const double log_weight = log_level_ + log_prior + height.log_gain;
    if (smooth.exponent <= kFadingExponent) {
      if (fading_.IsExceededBy(log_weight)) {
        likeliest_fading_ = {
            .remaining = unit_ * height.mean / std::expm1(-smooth.exponent),
            .seconds = stretch_.seconds / -smooth.exponent};
      }
      all_.Add(log_weight);
      fading_.Add(log_weight);
    } else if (AddRising(
                   log_weight, {height.mean, std::sqrt(height.variance)},
                   height.mean * smooth.last_slope,
                   height.variance * smooth.last_slope * smooth.last_slope)) {
      for (size_t i = 0; i < kKnots; ++i)
        likeliest_[i] = height.mean * smooth.values[i];
      onset_ = 0;
    }
  }
}

void Fitter::MeasureResiduals(Fit& fit) const {
  Knots residuals;
  std::ranges::transform(levels_, likeliest_, residuals.begin(), std::minus());
  const auto mean_around = [&](size_t knot, size_t reach) {
    const size_t first = std::max(knot, onset_ + reach) - reach;
    const size_t end = std::min(knot + reach + 1, kKnots);
    return std::accumulate(&residuals[first], residuals.data() + end, 0.0) /
           static_cast<double>(end - first);
  };
  Mixture all;
  Mixture slow;
  Mixture fast;
  for (size_t i = onset_; i < kKnots; ++i) {
    all.Add(0, residuals[i]);
    slow.Add(0, mean_around(i, kCellsOfPace));
    fast.Add(0, residuals[i] - mean_around(i, kCellsOfPace));
  }
  const double middle = all.Times(1).value;
  size_t crossings = 0;
  for (size_t i = onset_ + 1; i < kKnots; ++i)
    crossings +=
        (mean_around(i, 1) > middle) != (mean_around(i - 1, 1) > middle) ? 1
                                                                         : 0;
  const bool is_wave = crossings >= kCrossingsOfAWave;
  fit.misfit = is_wave ? 0 : slow.Times(unit_).deviation;
  fit.ripple = (is_wave ? all : fast).Times(unit_).deviation;
}

Fit Fitter::Run() && {
  for (const Wander& wander : Wanders()) {
    if (wander.is_cycle && !falls_) continue;
    Prepare(wander);
    WeighRamps();
    WeighTwoPaces();
  }
  likeliest_fading_.chance = fading_.ShareOf(all_);
  Fit fit = {.chance_of_growth = rising_.ShareOf(all_),
             .chance_of_level = level_.ShareOf(all_),
             .rate = rising_.Times(unit_ / stretch_.seconds),
             .onset = stretch_.TimeOf(onset_),
             .fading = likeliest_fading_,
             .straight_rise = straight_.Times(unit_)};
  MeasureResiduals(fit);
  return fit;
}

}  // namespace

Stretch::Stretch(const Curve& whole, double length)
    : curve(whole), start(whole.now() - length), seconds(length) {
  Knots means;
  for (size_t i = 0; i <= kCells; ++i) {
    const double reach = i == 0 || i == kCells ? 0 : 0.5;
    means[i] = curve.MeanLevel(TimeOf(i - reach), TimeOf(i + reach));
  }
  levels = means;
  for (size_t i = 1; i < kCells; ++i) {
    const auto [low, high] = std::minmax(means[i - 1], means[i + 1]);
    levels[i] = std::clamp(means[i], low, high);
  }
}

Fit FitStretch(const Stretch& stretch, double least_rise) {
  return Fitter(stretch, least_rise).Run();
}

}  // namespace heapsift::cli
