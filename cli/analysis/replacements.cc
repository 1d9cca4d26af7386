#include "cli/analysis/replacements.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <vector>

#include "cli/analysis/holders.h"
#include "cli/analysis/reconciler.h"

namespace heapsift::cli {
namespace {

// The fastest so many are weighed in every combination.
constexpr size_t kMostWeighedSites = 12;
// That no combination is what RSS shows weighs as one that is so many
// deviations off.
constexpr double kDeviationsOfNoMatch = 3;
constexpr double kSureShareOfWeight = 0.9;

void Doubt(Finding& finding) {
  finding.trend.verdict = Verdict::kUnknown;
  finding.hindrance = Finding::kMayReplace;
}

double ErrorOf(const Trend& kernel) {
  return std::min(kernel.error, kernel.bytes_per_second / 2);
}

// How far some sites together outrun the kernel.
class Excess {
 public:
  explicit Excess(const Trend& kernel)
      : rate_(-kernel.bytes_per_second),
        error_(std::hypot(ErrorOf(kernel),
                          kErrorOfOverhead * kernel.bytes_per_second)) {}

  void Add(const Finding& finding) {
    const Trend cost = finding.TrendOfCost();
    rate_ += kUsualOverhead * cost.bytes_per_second;
    error_ = std::hypot(error_, cost.error);
  }
  double deviations() const { return 2 * rate_ / error_; }

 private:
  double rate_;
  double error_;
};

// Blocks that nothing points to are never freed, so they replace none.
bool IsMostlyLost(const Finding& finding) {
  double lost = 0;
  for (const HolderShare& share : EveryHolderOf(finding))
    lost += share.holder.state == Holder::kLost ? share.share : 0;
  return lost > 1 - kNotableShareOfRate;
}

// A site stays if it is in nearly all the combinations that match the kernel.
void KeepSitesThatMatch(const Excess& of_sure, std::span<Finding*> sites) {
  const auto weight_of = [](double deviations) {
    return std::exp(-deviations * deviations / 2);
  };
  const size_t count = std::min(sites.size(), kMostWeighedSites);
  std::vector<double> weights(sites.size());
  double total = weight_of(kDeviationsOfNoMatch);
  for (size_t chosen = 0; chosen < size_t{1} << count; ++chosen) {
    const auto has = [&](size_t i) { return (chosen >> i & 1) != 0; };
    Excess excess = of_sure;
    for (size_t i = 0; i < count; ++i) {
      if (has(i)) excess.Add(*sites[i]);
    }
    const double weight = weight_of(excess.deviations());
    total += weight;
    for (size_t i = 0; i < count; ++i) weights[i] += has(i) ? weight : 0;
  }
  for (size_t i = 0; i < sites.size(); ++i) {
    if (weights[i] < kSureShareOfWeight * total) Doubt(*sites[i]);
  }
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
  std::vector<Finding*> fitting;
  double rate = 0;
  double error = 0;
  for (Finding& finding : findings) {
    if (!finding.is_growing() || finding.is_being_touched) continue;
    const Trend cost = finding.TrendOfCost();
    if (KernelBearsOut(kernel, cost.bytes_per_second, cost.error)) {
      fitting.push_back(&finding);
      rate += cost.bytes_per_second;
      error = std::hypot(error, cost.error);
    } else {
      Doubt(finding);
    }
  }
  const bool fit_together = KernelBearsOut(kernel, rate, error);
  // The doubted sites may then be all of the growth.
  const bool are_minor =
      CountMayReplace(findings) != 0 && 2 * rate <= kernel.bytes_per_second;
  for (Finding* finding : fitting) {
    if (!fit_together || (are_minor && !IsMostlyLost(*finding)))
      Doubt(*finding);
  }
}

}  // namespace

void ChooseAmongRisingSites(const Trend& kernel, std::span<Finding> findings) {
  if (std::ranges::count_if(findings, &Finding::is_growing) < 2) return;
  Excess excess(kernel);
  Excess of_all(kernel);
  std::vector<Finding*> sites;
  for (Finding& finding : findings) {
    if (!finding.is_growing()) continue;
    of_all.Add(finding);
    if (finding.is_being_touched || IsMostlyLost(finding)) {
      excess.Add(finding);
    } else {
      sites.push_back(&finding);
    }
  }
  std::ranges::stable_sort(sites, std::greater(), &Finding::CostPerSecond);
  if (of_all.deviations() > 1) return KeepSitesThatMatch(excess, sites);
  // They all fit, but RSS says nothing for those that it can do without.
  for (Finding* site : sites) {
    if (excess.deviations() > -1) Doubt(*site);
    if (site->is_growing()) excess.Add(*site);
  }
}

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
      (CountMayReplace(findings) != 0 ||
       !KernelBearsOut(kernel,
                       heap.bytes_per_second * ResidentShareOfBlocks(findings),
                       /*error=*/0)))
    heap = {};
}

}  // namespace heapsift::cli
