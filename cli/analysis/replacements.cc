#include "cli/analysis/replacements.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace heapsift::cli {
namespace {

bool KernelBearsOut(const Trend& kernel, double rate, double error) {
  const double most = kernel.bytes_per_second +
                      std::min(kernel.error, kernel.bytes_per_second / 2);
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

void DoubtGrowingSites(const Trend& kernel, std::span<Finding> findings) {
  const auto doubt = [](Finding& finding) {
    finding.trend.verdict = Verdict::kUnknown;
    finding.hindrance = Finding::kMayReplace;
  };
  std::vector<Finding*> fitting;
  double rate = 0;
  double error = 0;
  bool has_doubt = false;
  for (Finding& finding : findings) {
    if (!finding.is_growing() || finding.is_being_touched) continue;
    const Trend cost = finding.TrendOfCost();
    if (KernelBearsOut(kernel, cost.bytes_per_second, cost.error)) {
      fitting.push_back(&finding);
      rate += cost.bytes_per_second;
      error = std::hypot(error, cost.error);
    } else {
      doubt(finding);
      has_doubt = true;
    }
  }
  if (KernelBearsOut(kernel, rate, error) &&
      (!has_doubt || 2 * rate > kernel.bytes_per_second))
    return;
  for (Finding* finding : fitting) doubt(*finding);
}

}  // namespace

void DoubtReplacedSites(const Trend& kernel, const std::optional<Curve>& rss,
                        std::span<Finding> findings) {
  DoubtGrowingSites(kernel, findings);
  for (Finding& finding : findings) {
    if (finding.trend.past && !(rss && RoseWith(*rss, finding, findings)))
      finding.trend.past.reset();
  }
}

void DoubtReplacedHeap(const Trend& kernel, std::span<const Finding> findings,
                       Trend& heap) {
  if (heap.is_growing() &&
      (std::ranges::count(findings, Finding::kMayReplace,
                          &Finding::hindrance) != 0 ||
       !KernelBearsOut(kernel,
                       heap.bytes_per_second * ResidentShareOfBlocks(findings),
                       heap.error)))
    heap = {};
}

}  // namespace heapsift::cli
