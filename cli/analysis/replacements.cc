#include "cli/analysis/replacements.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "cli/analysis/evidence.h"
#include "cli/analysis/holders.h"
#include "cli/analysis/reconciler.h"

namespace heapsift::cli {
namespace {

// In deviations. Sites that exceed the kernel by less replace nothing, as far
// as can be told. The others must lack that much for one to be needed.
constexpr double kMostExcess = 1;
constexpr double kLeastLack = 2;
constexpr double kPage = 4096;

void Doubt(Finding& finding) {
  finding.trend.verdict = Verdict::kUnknown;
  finding.hindrance = Finding::kMayReplace;
}

double ErrorOf(const Trend& kernel) {
  return std::min(kernel.error, kernel.bytes_per_second / 2);
}

// In resident bytes, of some sites over the time in which the kernel's figure
// has risen. That is far surer than a present rate.
struct Gain {
  Gain operator+(Gain other) const {
    return {bytes + other.bytes, variance + other.variance};
  }
  Gain operator-(Gain other) const {
    return {bytes - other.bytes, std::max(variance - other.variance, 0.0)};
  }
  // Negative for a lack. The noise is what it would be if there were none.
  double DeviationsOver(double goal) const {
    const double noise = variance * std::max(goal / std::max(bytes, 1.0), 1.0);
    return (bytes - goal) /
           std::sqrt(noise + std::pow(kErrorOfOverhead / 2 * goal, 2));
  }

  double bytes = 0;
  double variance = 0;
};

// A site with too few samples for a verdict may still be the one that grows.
Gain GainOf(const Capture& capture, const Finding& finding, double seconds) {
  if (finding.is_being_touched) return {finding.CostPerSecond() * seconds};
  const bool may_grow = finding.kind == SiteKind::kMalloc &&
                        finding.requested > 0 && !finding.is_steady() &&
                        !finding.trend.past;
  if (!may_grow && !finding.is_growing()) return {};
  const double cost =
      kUsualOverhead *
      (finding.is_growing()
           ? finding.CostPerSecond() / finding.trend.bytes_per_second
           : finding.cost() / finding.requested);
  const Curve curve = CurveOf(capture, finding.rows);
  const double start = std::max(curve.now() - seconds, 0.0);
  return {cost * std::max(curve.GainSince(start), 0.0),
          std::pow(cost * curve.NoiseSince(start), 2)};
}

// Lost blocks are never freed, and none can replace more than there was.
bool ReplacesNone(const Capture& capture, const Finding& finding) {
  double older = 0;
  for (const Process& process : capture.processes)
    older += static_cast<double>(process.header.attachment.anonymous);
  double lost = 0;
  for (const HolderShare& share : EveryHolderOf(finding))
    lost += share.holder.state == Holder::kLost ? share.share : 0;
  // Little of a block of many pages need be resident.
  const bool is_cost_known =
      finding.resident || finding.requested <= kPage * finding.count;
  return finding.is_being_touched || lost > 1 - kNotableShareOfRate ||
         (is_cost_known &&
          std::min(finding.cost(),
                   finding.CostPerSecond() * finding.trend.seconds) > older);
}

bool KernelBearsOut(const Trend& kernel, double rate, double error) {
  const double most = kernel.bytes_per_second + ErrorOf(kernel);
  return kernel.is_growing() &&
         std::max(rate - error, rate / 2) <= (1 + kNotableShareOfRate) * most;
}

// Whether RSS has gained most of what the site did before it stopped, beyond
// what the sites that still grow added in that time.
bool RoseWith(const Curve& rss, const Finding& finding,
              std::span<const Finding> findings) {
  const PastGrowth& past = finding.trend.past.value();
  const double end = rss.now() - past.seconds_ago;
  double gain = rss.At(end).level - rss.At(end - past.seconds).level;
  for (const Finding& other : findings) {
    if (&other == &finding || !other.is_growing()) continue;
    const Trend cost = other.TrendOfCost();
    gain -= (cost.mean_per_second > 0 ? cost.mean_per_second
                                      : cost.bytes_per_second) *
            std::clamp(cost.seconds - past.seconds_ago, 0.0, past.seconds);
  }
  return gain >
         std::min(past.bytes_per_second * past.seconds, finding.cost()) / 2;
}

// What a warm-up added is not for the sites that still rise to make up.
double SecondsOfPresentRise(const Trend& kernel, const Curve& curve,
                            std::span<const Finding> findings) {
  double seconds = std::min(kernel.seconds, curve.now());
  const double least =
      kErrorOfOverhead / 2 * curve.GainSince(curve.now() - seconds);
  for (const Finding& finding : findings) {
    if (finding.trend.past && finding.cost() > least &&
        RoseWith(curve, finding, findings))
      seconds = std::min(seconds, finding.trend.past->seconds_ago);
  }
  return seconds;
}

double ResidentShareOfBlocks(std::span<const Finding> findings) {
  double requested = 0;
  double resident = 0;
  for (const Finding& finding : findings) {
    if (finding.kind != SiteKind::kMalloc) continue;
    requested += finding.requested;
    resident += finding.cost();
  }
  return resident / std::max(requested, 1.0);
}

void DoubtGrowingSites(const Capture& capture, const Trend& kernel,
                       const Trend& held, std::span<Finding> findings) {
  std::vector<Finding*> fitting;
  double rate = 0;
  double error = 0;
  for (Finding& finding : findings) {
    if (!finding.is_growing() || finding.is_being_touched) continue;
    const Trend cost = finding.TrendOfCost();
    // A rise in the pages of files says nothing for blocks.
    if (KernelBearsOut(finding.part == kMallocInUse ? held : kernel,
                       cost.bytes_per_second, cost.error)) {
      fitting.push_back(&finding);
      rate += cost.bytes_per_second;
      error = std::hypot(error, cost.error);
    } else {
      Doubt(finding);
    }
  }
  const bool fit_together = KernelBearsOut(kernel, rate, error);
  // Whatever causes the most of the growth may then cause all of it.
  const bool are_minor = 2 * rate <= kernel.bytes_per_second;
  for (Finding* finding : fitting) {
    if (!fit_together || (are_minor && !ReplacesNone(capture, *finding)))
      Doubt(*finding);
  }
}

}  // namespace

void ChooseAmongRisingSites(const Capture& capture, const Trend& kernel,
                            const Curve& curve, std::span<Finding> findings) {
  const double seconds = SecondsOfPresentRise(kernel, curve, findings);
  const double goal = std::max(curve.GainSince(curve.now() - seconds), 1.0);
  Gain all;
  Gain kept;
  std::vector<std::pair<Gain, Finding*>> rising;
  bool has_faster_site = false;
  for (Finding& finding : findings) {
    const Gain gain = GainOf(capture, finding, seconds);
    const bool is_sure = finding.is_growing() && ReplacesNone(capture, finding);
    // This one cannot be all growth, so it is taken to be none if the others
    // can be.
    if (!is_sure &&
        gain.DeviationsOver((1 + kNotableShareOfRate) * goal) > kLeastLack) {
      if (finding.is_growing()) Doubt(finding);
      has_faster_site = true;
      continue;
    }
    all = all + gain;
    if (is_sure) {
      kept = kept + gain;
    } else if (finding.is_growing()) {
      rising.emplace_back(gain, &finding);
    }
  }
  std::ranges::stable_sort(rising, std::greater(),
                           [](const auto& site) { return site.first.bytes; });
  // Large blocks have no overhead.
  const bool all_fit = all.DeviationsOver(kUsualOverhead * goal) < kMostExcess;
  const bool is_unsettled =
      has_faster_site && all.DeviationsOver(goal) < -kLeastLack;
  for (const auto& [gain, site] : rising) {
    // If all fit, the kernel still says nothing for the slowest.
    const bool is_needed =
        all_fit ? kept.bytes < (1 - kErrorOfOverhead / 2) * goal
                : (all - gain).DeviationsOver(goal) < -kLeastLack;
    if (is_unsettled || !is_needed) Doubt(*site);
    kept = kept + gain;
  }
}

void DoubtReplacedSites(const Capture& capture, const Trend& kernel,
                        const Trend& held, const std::optional<Curve>& rss,
                        std::span<Finding> findings) {
  DoubtGrowingSites(capture, kernel, held, findings);
  for (Finding& finding : findings) {
    if (finding.trend.past && !(rss && RoseWith(*rss, finding, findings)))
      finding.trend.past.reset();
  }
}

void DoubtReplacedHeap(const Trend& held, std::span<const Finding> findings,
                       Trend& heap) {
  if (heap.is_growing() &&
      (CountMayReplace(findings) != 0 ||
       !KernelBearsOut(held,
                       heap.bytes_per_second * ResidentShareOfBlocks(findings),
                       /*error=*/0)))
    heap = {};
}

}  // namespace heapsift::cli
