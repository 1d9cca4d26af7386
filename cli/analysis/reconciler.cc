#include "cli/analysis/reconciler.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "cli/analysis/evidence.h"

namespace heapsift::cli {
namespace {

// Figures that are more deviations apart than this are not of one thing.
constexpr double kMostDeviationsApart = 2.5;
// A match must be e to this times as likely as a level curve.
constexpr double kLeastLogOdds = 2.5;
// A share of the kernel's rate. Less is too near its error to be matched.
constexpr double kLeastRest = 0.5;
// Of a large site, while most of the kernel's rate is unexplained.
constexpr double kDoubtOfASuspect = 0.4;
// Of the life, so that the start-up is left out.
constexpr double kLongestStretch = 0.85;

// Whether its rate is one that samples have given.
bool IsSampled(const Finding& finding) {
  return finding.kind == SiteKind::kMalloc && !finding.is_being_touched;
}

double CostOfByte(const Finding& finding) {
  return finding.is_growing()
             ? finding.CostPerSecond() / finding.trend.bytes_per_second
             : finding.cost() / std::max(finding.requested, 1.0);
}

Estimate RiseOf(const Curve& curve, double seconds) {
  return FitStretch(Stretch(curve, std::min(seconds, curve.now())), 0)
      .straight_rise;
}

Estimate GainOf(const Curve& curve, double seconds) {
  const double start = curve.now() - seconds;
  return {curve.GainSince(start), curve.NoiseSince(start)};
}

// Whether it has been shown to gain less than that rate lately.
bool LagsBehind(const Curve& curve, double rate, double seconds) {
  const Estimate gain = GainOf(curve, seconds);
  const double expected = rate * seconds;
  const double variance =
      std::max(gain.deviation * gain.deviation, expected * curve.sample_bytes);
  return gain.value < expected / 2 &&
         expected - gain.value > kMostDeviationsApart * std::sqrt(variance);
}

}  // namespace

Reconciler::Reconciler(const Trend& kernel, const Curve& curve)
    : kernel_(kernel),
      seconds_(std::min(kernel.seconds, kLongestStretch * curve.now())),
      rise_(RiseOf(curve, seconds_)),
      gain_(GainOf(curve, seconds_).value) {}

double Reconciler::ErrorOfKernel() const {
  return std::hypot(kernel_.error, kErrorOfOverhead * kernel_.bytes_per_second);
}

bool Reconciler::Match(const Curve& curve, double cost, double rest,
                       Trend& trend) const {
  // The kernel's rate is then only the mean of its leaps.
  if (trend.is_in_steps) return true;
  if (rest < kLeastRest * kernel_.bytes_per_second || cost <= 0 ||
      trend.is_steady())
    return false;
  const double in_own_unit = 1 / kUsualOverhead / cost;
  if (trend.past && trend.past->seconds_ago > seconds_ / 4 &&
      LagsBehind(curve, rest * in_own_unit, trend.past->seconds_ago))
    return false;
  const auto agrees = [&](double of_kernel, Estimate rise) {
    const double expected =
        of_kernel * rest / kernel_.bytes_per_second * in_own_unit;
    return std::abs(rise.value - expected) <=
               kMostDeviationsApart *
                   std::hypot(rise.deviation,
                              kErrorOfOverhead / 2 * expected) &&
           (trend.is_growing() ||
            (trend.bytes_per_second > 0 &&
             expected * (2 * rise.value - expected) >=
                 2 * kLeastLogOdds * rise.deviation * rise.deviation));
  };
  // A fit sees through noise, but may take a bend of two curves differently.
  if (!agrees(rise_.value, RiseOf(curve, seconds_)) &&
      !agrees(gain_, GainOf(curve, seconds_)))
    return false;
  // Its own estimate counts for what it is worth.
  Trend matched = kernel_;
  matched.Scale(rest * in_own_unit / kernel_.bytes_per_second);
  matched.error = ErrorOfKernel() * in_own_unit;
  if (trend.is_growing() &&
      2 * std::abs(trend.bytes_per_second - matched.bytes_per_second) <
          kMostDeviationsApart * std::hypot(trend.error, matched.error)) {
    const double own = std::pow(trend.error / trend.bytes_per_second, 2);
    const double other = std::pow(matched.error / matched.bytes_per_second, 2);
    trend.bytes_per_second +=
        own / (own + other) *
        (matched.bytes_per_second - trend.bytes_per_second);
    trend.error =
        trend.bytes_per_second * std::sqrt(own * other / (own + other));
  } else if (trend.is_growing() && 2 * trend.error < matched.error) {
    // The end of the kernel's curve is an estimate too, and here the vaguer
    // one.
    return false;
  } else {
    trend = matched;
  }
  return true;
}

void Reconciler::FitSites(const Capture& capture,
                          std::span<Finding> findings) const {
  double rest = kernel_.bytes_per_second;
  for (const Finding& finding : findings)
    rest -= finding.is_growing() ? finding.CostPerSecond() : 0;
  // A site that may replace older blocks is a likelier cause of the rest than
  // one that is not seen to rise.
  const bool has_suspects = CountMayReplace(findings) != 0;
  for (Finding& finding : findings) {
    if (!IsSampled(finding) || finding.hindrance != Finding::kNone ||
        (has_suspects && !finding.is_growing()) ||
        finding.cost() < kLeastRest * kLeastRest * rise_.value)
      continue;
    const double own = finding.is_growing() ? finding.CostPerSecond() : 0;
    const Curve curve = CurveOf(capture, finding.rows);
    if (Match(curve, CostOfByte(finding), rest + own, finding.trend)) return;
    if (finding.trend.verdict != Verdict::kUnknown ||
        rest < kLeastRest * kernel_.bytes_per_second)
      continue;
    // It may be a part of the cause, or cost more than its bytes.
    Tolerance lenient = kOfSites;
    lenient.doubt = kDoubtOfASuspect;
    const Trend trend = JudgeTrend(curve, lenient);
    if (!trend.is_growing()) continue;
    finding.trend = trend;
    rest -= finding.CostPerSecond();
  }

  double gap = rest;
  double variance = std::pow(ErrorOfKernel(), 2);
  std::vector<Finding*> sampled;
  for (Finding& finding : findings) {
    if (!finding.is_growing() || !IsSampled(finding)) continue;
    sampled.push_back(&finding);
    gap -= (kUsualOverhead - 1) * finding.CostPerSecond();
    variance += std::pow(finding.TrendOfCost().error, 2);
  }
  // One alone has just failed to match.
  if (sampled.size() < 2 ||
      2 * std::abs(gap) > kMostDeviationsApart * std::sqrt(variance))
    return;
  for (Finding* finding : sampled) {
    const Trend cost = finding->TrendOfCost();
    if (cost.bytes_per_second <= 0) continue;
    const double share = cost.error * cost.error / variance;
    Trend& trend = finding->trend;
    trend.bytes_per_second *=
        std::max(1 + share * gap / cost.bytes_per_second, 0.5);
    trend.error *= std::sqrt(1 - share);
  }
}

void Reconciler::FitHeap(const Curve& curve, std::span<const Finding> findings,
                         Trend& heap) const {
  double rest = kernel_.bytes_per_second;
  double requested = 0;
  double resident = 0;
  for (const Finding& finding : findings) {
    if (!IsSampled(finding)) {
      rest -= finding.is_growing() ? finding.CostPerSecond() : 0;
    } else if (!finding.is_steady()) {
      requested += finding.requested;
      resident += finding.requested * CostOfByte(finding);
    }
  }
  if (requested > 0) Match(curve, resident / requested, rest, heap);
}

}  // namespace heapsift::cli
