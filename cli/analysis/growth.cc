#include "cli/analysis/growth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "cli/analysis/evidence.h"
#include "cli/analysis/kernel_curve.h"
#include "cli/analysis/reconciler.h"
#include "cli/analysis/replacements.h"

namespace heapsift::cli {
namespace {

// Any process creeps a little, as its allocator and its code warm up. So RSS
// and the heap must gain that share of themselves, unless a site shows a leak.
constexpr double kLeastShareOfWhole = 0.02;
constexpr double kLeastRiseOfRss = 1 << 20;
constexpr double kSteadyShareOfRss = 0.05;
// An attached process has lived for longer than it has been seen, so it may not
// gain that share in the first seconds, but only in this many.
constexpr double kLeastLifeOfAttached = 600;
// A site may be that uncertain and still steady, where the kernel leaves no
// growth for it to be.
constexpr double kSteadyShareUnderRss = 0.25;
// Of growth that RSS does not show.
constexpr double kDoubtWithoutKernel = 0.01;
// A stop lasts for that much of the life, and adds under that much of what the
// rate would have.
constexpr double kShareOfAStop = 0.1;
constexpr double kShareOfABriefRise = 0.2;  // Of the life.
// What only a watch shows counts if it adds that much to the rate.
constexpr double kShareOfOthers = 0.1;
// A caller must have that much of a spread.
constexpr double kShareOfCaller = 0.75;

Trend JudgeKernel(const Capture& capture, const std::optional<Curve>& curve,
                  std::span<const Finding> findings) {
  if (!curve) return {};
  const double share = std::ranges::any_of(findings, &Finding::is_growing)
                           ? 0
                           : kLeastShareOfWhole;
  const double seen = capture.first_recorded().header.is_attached()
                          ? std::min(curve->now() / kLeastLifeOfAttached, 1.0)
                          : 1;
  Trend trend =
      JudgeTrend(*curve, {std::max(kLeastRiseOfRss, share * curve->level()),
                          seen * kSteadyShareOfRss, kLeastRiseOfRss / 2});
  // Where most of the rise was unseen, its pace is that of a few seconds.
  if (trend.is_growing() &&
      2 * curve->guessed_bytes > trend.bytes_per_second * trend.seconds)
    trend.error =
        std::max(trend.error, kNotableShareOfRate * trend.bytes_per_second);
  // Buffers that double make RSS leap and crawl by turns. Neither pace lasts.
  for (const Finding& finding : findings) {
    if (!finding.trend.is_in_steps || trend.is_steady()) continue;
    const double seconds = std::min(finding.trend.seconds, curve->now());
    const double rise = curve->GainSince(curve->now() - seconds);
    if (rise < kNotableShareOfRate * finding.cost() ||
        finding.cost() < rise / 2)
      continue;
    return {.verdict = Verdict::kGrowing,
            .bytes_per_second = rise / seconds,
            .error = kNotableShareOfRate * rise / seconds,
            .seconds = seconds};
  }
  return trend;
}

Curve CurveOfBlocks(const Capture& capture, const Query& query,
                    std::span<const Row> rows) {
  if (query.labels.empty()) return CurveOfHeap(capture);
  std::vector<Row> blocks;
  for (const Row& row : rows) {
    if (row.is_malloc() && !row.process->is_paused()) blocks.push_back(row);
  }
  return CurveOf(capture, blocks);
}

// Without the kernel to bear it out, that may be one turn of a cycle.
void DoubtIfBriefAndVague(const Curve& curve, Trend& trend) {
  if (trend.is_growing() && trend.error >= trend.bytes_per_second &&
      trend.seconds < kShareOfABriefRise * curve.now())
    trend = {.doubt = Trend::kUneven};
}

// A thin curve takes long to be seen to stop. If it has gained little since RSS
// stopped, it has stopped then too.
void StopWithKernel(const Trend& kernel, const Curve& curve, Trend& trend) {
  if (!kernel.past || !trend.is_growing() || trend.is_in_steps) return;
  const double ago = kernel.past->seconds_ago;
  const double gain = curve.GainSince(curve.now() - ago);
  if (trend.seconds < 2 * ago || ago < kShareOfAStop * curve.now() ||
      gain > kShareOfAStop * trend.bytes_per_second * ago)
    return;
  trend = {
      .doubt = Trend::kUneven,
      .past = PastGrowth{trend.bytes_per_second, trend.seconds - ago, ago}};
}

Trend JudgeHeap(const Capture& capture, const Curve& curve, const Trend& rss,
                std::span<const Finding> findings) {
  bool a_site_grows = false;
  bool is_partly_unseen =
      std::ranges::any_of(capture.processes, [](const Process& process) {
        return process.is_paused() || process.header.bypass() != Bypass::kNone;
      });
  for (const Finding& finding : findings) {
    if (finding.kind != SiteKind::kMalloc) continue;
    a_site_grows |= finding.is_growing();
    is_partly_unseen |= finding.hindrance != Finding::kNone;
  }
  Tolerance tolerance = kOfSites;
  if (!rss.is_growing() && !a_site_grows) tolerance.doubt = kDoubtWithoutKernel;
  if (!a_site_grows)
    tolerance.least_rise =
        std::max(tolerance.least_rise, kLeastShareOfWhole * curve.level());
  Trend trend = JudgeTrend(curve, tolerance);
  StopWithKernel(rss, curve, trend);
  if (!rss.is_growing() && !a_site_grows) DoubtIfBriefAndVague(curve, trend);
  if (trend.is_steady() && (a_site_grows || is_partly_unseen)) {
    trend.verdict = Verdict::kUnknown;
    trend.doubt = a_site_grows ? Trend::kUneven : Trend::kUnseen;
  }
  return trend;
}

// Whether RSS has lately been far higher than any reading shows. A look comes
// before the pages of its own block are touched.
bool HasUnseenPeak(const Capture& capture) {
  return std::ranges::any_of(capture.processes, [&](const Process& process) {
    double seen = 0;
    double peak = 0;
    for (const KernelReading& reading : process.readings) {
      seen = std::max(seen, reading.resident);
      peak = std::max(peak, reading.peak_resident);
    }
    // A fork starts the kernel's peak anew.
    const LedgerHeader& header = process.header;
    const uint64_t before_attach =
        header.is_itself_attached() ? header.attachment.peak_resident : 0;
    return peak > static_cast<double>(before_attach) &&
           peak - seen >
               std::max(kLeastRiseOfRss, kSteadyShareUnderRss * seen) &&
           2 * capture.SecondsAfterStart(
                   process.header.totals.peak_monotonic_nanos) >
               capture.SecondsLived();
  });
}

// 0 unless it adds notably to the kernel's rate, or else, kept up for half the
// life, would be too much for "steady".
double CopiedPerSecond(const Capture& capture, const Trend& kernel) {
  if (!capture.watch || capture.watch->copied < kLeastRiseInWatch) return 0;
  const double rate = capture.watch->copied / capture.watch->seconds;
  const double least = kernel.is_growing()
                           ? kShareOfOthers * kernel.bytes_per_second
                           : kSteadyShareOfRss * capture.accounts->total() /
                                 (capture.SecondsLived() / 2);
  return rate > least ? rate : 0;
}

// A site alone must be surer than one that the kernel bears out.
void DoubtLoneSites(const Capture& capture, const Trend& kernel,
                    std::vector<Finding>& findings) {
  Tolerance strict = kOfSites;
  strict.doubt = kDoubtWithoutKernel;
  for (Finding& finding : findings) {
    if (!finding.is_growing()) continue;
    const Curve curve = CurveOf(capture, finding.rows);
    StopWithKernel(kernel, curve, finding.trend);
    if (!finding.is_growing() ||
        kernel.bytes_per_second > finding.CostPerSecond() / 2)
      continue;
    Trend trend = JudgeTrend(curve, strict);
    DoubtIfBriefAndVague(curve, trend);
    if (!trend.is_growing()) finding.trend = trend;
  }
}

// Most of a line's many callers have no history, so what they have freed is a
// guess. The heap's history has it all.
void BoundByHeap(const Capture& capture, const Trend& heap,
                 std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (heap.is_growing() && finding.is_growing() && finding.has_many_callers &&
        finding.kind == SiteKind::kMalloc && !finding.is_being_touched &&
        finding.trend.bytes_per_second > heap.bytes_per_second + heap.error &&
        CurveOf(capture, finding.rows).guessed_bytes > 0)
      finding.trend = heap;
  }
}

// Whether `part` is a notable share of a growing whole, and no noise.
bool IsNotablePartOf(const Trend& whole, double part, double error) {
  return whole.is_growing() &&
         part > std::max(kNotableShareOfRate * whole.bytes_per_second,
                         std::hypot(whole.error, error));
}

const Call* SharedCaller(const Capture& capture,
                         std::span<const Finding* const> gainers) {
  std::map<uint32_t, double> by_function;
  double total = 0;
  for (const Finding* finding : gainers) {
    std::set<uint32_t> seen;
    for (const Call* call : capture.stacks.CallsOf(finding->stack)) {
      if (seen.insert(call->function_id).second)
        by_function[call->function_id] += finding->LikelyGain();
    }
    total += finding->LikelyGain();
  }
  // It is likeliest to be in the stack that has gained most.
  const Finding* most = std::ranges::max(
      gainers, {}, [](const Finding* one) { return one->LikelyGain(); });
  const Calls calls = capture.stacks.CallsOf(most->stack);
  for (size_t i = most->lead.position; i < calls.size(); ++i) {
    if (calls[i]->origin != Origin::kStandardLibrary &&
        calls[i]->CanLeadForWrapper() &&
        by_function[calls[i]->function_id] > kShareOfCaller * total)
      return calls[i];
  }
  return nullptr;
}

std::optional<Spread> FindSpread(const Capture& capture, const Trend& heap,
                                 std::span<const Finding> findings) {
  double rest = heap.bytes_per_second;
  double variance = 0;
  double requested = 0;
  double resident = 0;
  std::vector<const Finding*> gainers;
  for (const Finding& finding : findings) {
    if (finding.kind != SiteKind::kMalloc || finding.is_steady()) continue;
    if (finding.is_growing()) {
      rest -= finding.trend.bytes_per_second;
      variance += finding.trend.error * finding.trend.error;
    } else if (finding.LikelyGain() > 0) {
      gainers.push_back(&finding);
      requested += finding.requested;
      resident += finding.cost();
    }
  }
  const bool is_all = heap.is_growing() && rest == heap.bytes_per_second;
  if (!is_all && !IsNotablePartOf(heap, rest, std::sqrt(variance)))
    return std::nullopt;
  if (gainers.empty()) return Spread{rest, rest};
  const Call* caller = SharedCaller(capture, gainers);
  return Spread{rest, rest * resident / std::max(requested, 1.0),
                gainers.size(), caller,
                std::ranges::any_of(gainers, [&](const Finding* one) {
                  return &one->lead.call() == caller;
                })};
}

// The share of RSS's change during the watch that `bytes` is.
double ShareOfWatch(const Capture& capture, const Trend& rss, double bytes) {
  const double total = capture.watch->ChangeOfParts();
  // A watch may fall between two bursts, and then shows only noise.
  return total > kNotableShareOfRate * rss.bytes_per_second *
                     capture.watch->seconds
             ? std::min(bytes / total, 1.0)
             : 0;
}

// An arena or a collector's heap is allocated once, and grows as it is touched.
void FindTouched(const Capture& capture, const Trend& rss,
                 std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    double touched = 0;
    for (const Row& row : finding.rows) touched += row.detail().newly_touched;
    const double share = ShareOfWatch(capture, rss, touched);
    if (share < kNotableShareOfRate / 2 || finding.is_growing()) continue;
    finding.trend = rss;
    finding.trend.Scale(share);
    finding.is_being_touched = true;
  }
}

// Where the allocator's records do not draw the line, free memory counts as in
// use, so a gain of that part may as well be fragmentation.
bool MayBeFree(const Capture& capture, Part part) {
  return part == kMallocInUse && capture.accounts &&
         capture.accounts->undivided >= (*capture.watch->changes)[part];
}

// The part that gained most, beyond what its sites explain. The line between
// blocks in use and free ones is too noisy to be drawn twice, so the
// allocator's memory counts as one, and as free only if the heap is shown not
// to grow so.
std::optional<Part> FindPart(const Capture& capture, const Growth& growth,
                             std::span<const Finding> findings, double rest) {
  const Trend& kernel = growth.of_kernel();
  std::array<double, kPartCount> rates = *capture.watch->changes;
  // After an attach the line is drawn by the allocator's records, and the
  // heap's samples say nothing of older blocks.
  const bool is_attached = capture.first_recorded().header.is_attached();
  if (!is_attached)
    rates[kMallocInUse] += std::exchange(rates[kAllocatorFree], 0);
  for (double& rate : rates)
    rate = ShareOfWatch(capture, kernel, rate) * kernel.bytes_per_second;
  for (const Finding& finding : findings) {
    if (finding.is_growing()) rates[finding.part] -= finding.CostPerSecond();
  }
  const auto* most = std::ranges::max_element(rates);
  if (*most < rest / 2) return std::nullopt;
  const auto part = static_cast<Part>(most - rates.begin());
  if (is_attached)
    return MayBeFree(capture, part) ? std::nullopt : std::optional(part);
  const Trend& heap = growth.heap;
  const bool is_free = !heap.is_growing() && heap.doubt != Trend::kUnseen &&
                       heap.bytes_per_second + heap.error < *most / 2;
  return part == kMallocInUse && (is_free || heap.is_steady()) ? kAllocatorFree
                                                               : part;
}

// Whether a site of large blocks or mappings has enough that is not known to be
// resident for an unexplained rise of RSS to be its touching of them.
bool MayBeTouched(const Growth& growth, const Finding& finding) {
  double rise = 0;
  if (growth.remainder && !growth.remainder->part) {
    rise = growth.remainder->bytes_per_second * growth.of_kernel().seconds;
  } else if (growth.rss_curve && growth.rss.verdict == Verdict::kUnknown &&
             growth.rss.doubt == Trend::kUnseen) {
    rise = growth.rss_curve->guessed_bytes;
  }
  return rise > 0 && finding.error == 0 &&
         finding.requested > kNotableShareOfRate * rise &&
         (!finding.resident ||
          (finding.requested > *finding.resident &&
           *finding.resident > kNotableShareOfRate * rise));
}

// With no ledger, all that is known is what a watch has shown.
Growth JudgeByWatch(const Capture& capture) {
  Growth growth;
  growth.rss = WatchedTrendOf(capture, &KernelReading::resident);
  growth.held = WatchedTrendOf(capture, &KernelReading::held);
  const Trend& kernel = growth.of_kernel();
  if (!kernel.is_growing()) return growth;
  growth.remainder = {kernel.bytes_per_second};
  if (!capture.watch->changes) return growth;
  const std::array<double, kPartCount>& changes = *capture.watch->changes;
  const auto* most = std::ranges::max_element(changes);
  const auto part = static_cast<Part>(most - changes.begin());
  if (ShareOfWatch(capture, kernel, *most) > 1.0 / 2 &&
      !MayBeFree(capture, part))
    growth.remainder->part = part;
  return growth;
}

// Sampling is not the only evidence on a site.
void AmendSteadiness(const Growth& growth, Finding& finding) {
  if (finding.hindrance == Finding::kMayReplace) return;
  Trend& trend = finding.trend;
  const double most = std::abs(trend.bytes_per_second) + trend.error;
  if ((trend.is_steady() || trend.past) && MayBeTouched(growth, finding)) {
    trend = {.doubt = Trend::kUnseen};
  } else if (growth.remainder && trend.is_steady()) {
    if (most < kNotableShareOfRate * growth.remainder->bytes_per_second) return;
    trend.verdict = Verdict::kUnknown;
    trend.doubt = Trend::kTooFewSamples;
  } else if (trend.verdict == Verdict::kUnknown &&
             trend.doubt == Trend::kTooFewSamples && !growth.remainder &&
             !growth.spread && growth.rss.verdict != Verdict::kUnknown &&
             most * trend.seconds < kSteadyShareUnderRss * finding.bytes()) {
    trend.verdict = Verdict::kSteady;
  }
}

}  // namespace

Growth JudgeGrowth(const Capture& capture, const Query& query,
                   std::span<const Row> rows, std::vector<Finding>& findings) {
  Growth growth;
  if (capture.profile || query.figure != Figure::kInUse) return growth;
  if (!capture.first_recorded().has_ledger()) return JudgeByWatch(capture);
  growth.rss_curve = KernelCurveOf(capture, &KernelReading::resident);
  growth.rss = JudgeKernel(capture, growth.rss_curve, findings);
  const std::optional<Curve> held_curve =
      KernelCurveOf(capture, &KernelReading::held);
  growth.held = JudgeKernel(capture, held_curve, findings);
  growth.has_unseen_peak = growth.rss.is_steady() && HasUnseenPeak(capture);
  growth.copied_per_second = CopiedPerSecond(capture, growth.of_kernel());
  // Near a limit, the kernel drops files as fast as the rest grows.
  if (growth.rss.is_steady() &&
      (growth.has_unseen_peak || !growth.held.is_steady())) {
    growth.rss.verdict = Verdict::kUnknown;
    growth.rss.doubt = Trend::kUneven;
  }
  if (growth.rss.is_steady() && growth.copied_per_second > 0) {
    growth.is_level_but_for_copies = true;
    growth.rss.verdict = Verdict::kUnknown;
    growth.rss.doubt = Trend::kUneven;
  }
  const Trend& kernel = growth.of_kernel();
  if (const Trend others = WatchedTrendOf(capture, &KernelReading::held);
      !kernel.is_growing() ||
      others.bytes_per_second > kShareOfOthers * kernel.bytes_per_second)
    growth.unrecorded_per_second = others.bytes_per_second;
  if (growth.rss_curve && !kernel.is_growing())
    DoubtLoneSites(capture, kernel, findings);
  const bool has_changes = capture.watch && capture.watch->changes;
  // With a label, the sites are not meant to add up.
  const bool adds_up = kernel.is_growing() && query.labels.empty();
  if (kernel.is_growing() && has_changes)
    FindTouched(capture, kernel, findings);
  std::optional<Reconciler> reconciler;
  const bool is_attached = capture.first_recorded().header.is_attached();
  if (adds_up) {
    const Curve& curve =
        growth.rss.is_growing() ? *growth.rss_curve : *held_curve;
    // Before their rates are bent to fit, and again for any that this adds.
    if (is_attached) ChooseAmongRisingSites(capture, kernel, curve, findings);
    reconciler.emplace(kernel, curve);
    reconciler->FitSites(capture, findings);
    if (is_attached) ChooseAmongRisingSites(capture, kernel, curve, findings);
  }
  if (is_attached)
    DoubtReplacedSites(capture, kernel, growth.held, growth.rss_curve,
                       findings);
  const Curve heap = CurveOfBlocks(capture, query, rows);
  growth.heap = JudgeHeap(capture, heap, growth.rss, findings);
  if (reconciler) reconciler->FitHeap(heap, findings, growth.heap);
  if (is_attached) DoubtReplacedHeap(growth.held, findings, growth.heap);
  BoundByHeap(capture, growth.heap, findings);
  growth.spread = FindSpread(capture, growth.heap, findings);
  double unmeasured = 0;
  for (const Finding& finding : findings) {
    if (!finding.is_growing()) continue;
    const double cost = finding.CostPerSecond();
    growth.sites_per_second += cost;
    // Without its pages, any part of a stack or a mapping may be resident.
    if (!finding.resident) unmeasured += finding.trend.bytes_per_second - cost;
    growth.sites_error =
        std::hypot(growth.sites_error,
                   finding.trend.error * cost / finding.trend.bytes_per_second);
  }
  const double rest = kernel.bytes_per_second - growth.sites_per_second -
                      unmeasured -
                      (growth.spread ? growth.spread->resident_per_second : 0);
  const bool is_all = kernel.is_growing() && rest == kernel.bytes_per_second;
  if (adds_up &&
      (is_all || IsNotablePartOf(
                     kernel, rest,
                     growth.spread ? growth.heap.error : growth.sites_error))) {
    growth.remainder = {rest};
    if (has_changes)
      growth.remainder->part = FindPart(capture, growth, findings, rest);
  }
  for (Finding& finding : findings) AmendSteadiness(growth, finding);
  return growth;
}

}  // namespace heapsift::cli
