#include "cli/analysis/explanation.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <utility>

#include "cli/analysis/kernel_curve.h"

namespace heapsift::cli {
namespace {

// Blocks that add nothing to RSS bring no limit nearer.
bool KernelDeniesGrowth(const Growth& growth) {
  return growth.held.is_steady() || growth.held.past.has_value();
}

}  // namespace

Explanation::Explanation(const Capture& capture, Query query)
    : capture(capture),
      query(std::move(query)),
      rows(Select(capture, this->query)),
      findings(GroupSites(capture, this->query, rows)),
      growth(JudgeGrowth(capture, this->query, rows, findings)) {}

const Finding* Explanation::LargestIn(Part part) const {
  const auto found = std::ranges::find(findings, part, &Finding::part);
  return found != findings.end() && found->cost() != 0 ? &*found : nullptr;
}

double Explanation::RequestedIn(Part part) const {
  double bytes = 0;
  for (const Finding& finding : findings) {
    if (finding.part == part) bytes += finding.requested;
  }
  return bytes;
}

double Explanation::WeightOf(Part part) const {
  double bytes = 0;
  for (const Finding& finding : findings) {
    if (finding.part == part) bytes += finding.weight();
  }
  return bytes;
}

std::optional<double> Explanation::BytesBeforeAttach() const {
  const Process& first = capture.first_recorded();
  // What was allocated during a pause has no sample either.
  if (!capture.accounts || !first.header.is_attached() || first.is_paused() ||
      first.header.settings.paused_nanos != 0)
    return std::nullopt;
  return capture.accounts->before_attach;
}

std::vector<const Finding*> Explanation::Growing() const {
  std::vector<const Finding*> growing;
  for (const Finding& finding : findings) {
    if (finding.is_growing()) growing.push_back(&finding);
  }
  std::ranges::stable_sort(growing, std::greater(), [](const Finding* finding) {
    return finding->CostPerSecond();
  });
  return growing;
}

Verdict Explanation::verdict() const {
  if (growth.of_kernel().is_growing() || growth.heap.is_growing() ||
      std::ranges::any_of(findings, &Finding::is_growing))
    return Verdict::kGrowing;
  // A leak that only pauses with the load must not pass for steady.
  if (std::ranges::any_of(findings, [&](const Finding& finding) {
        return finding.trend.past &&
               finding.requested > kNotableShare * RequestedIn(kMallocInUse);
      }))
    return Verdict::kUnknown;
  return growth.rss.verdict;
}

double Explanation::GrowthPerSecond() const {
  if (growth.held.is_growing()) return growth.held.bytes_per_second;
  double rate = growth.spread ? growth.spread->resident_per_second : 0;
  for (const Finding* finding : Growing())
    rate += finding->part != kFiles ? finding->CostPerSecond() : 0;
  return rate;
}

bool Explanation::MayCopyPages() const {
  return capture.processes.size() > 1 &&
         (!capture.accounts || capture.accounts->shared_since_fork >
                                   kNotableShare * capture.accounts->total());
}

bool Explanation::WantsWatch() const {
  if (!capture.root().resident_bytes || query.figure != Figure::kInUse)
    return false;
  double unrecorded = 0;
  for (const Process& process : capture.processes) {
    if (!process.has_ledger() && !process.readings.empty())
      unrecorded += process.readings.back().anonymous;
  }
  if (growth.rss_curve &&
      unrecorded > kNotableShare * growth.rss_curve->level())
    return true;
  // Only a second look at the pages shows whether they are being copied.
  if (capture.accounts && MayCopyPages() &&
      growth.rss.doubt != Trend::kTooYoung)
    return true;
  return growth.remainder || (growth.rss.verdict == Verdict::kUnknown &&
                              growth.rss.doubt == Trend::kUnseen);
}

std::optional<double> Explanation::SecondsToLimit() const {
  const double rate = GrowthPerSecond();
  // What only a watch has shown is the pace of a few seconds.
  if (!capture.room_bytes || rate <= 0 || growth.is_partly_unrecorded() ||
      !capture.first_recorded().has_ledger())
    return std::nullopt;
  if (growth.held.is_growing()) return *capture.room_bytes / rate;
  // A paused process may be growing too, and how fast is not known.
  if (KernelDeniesGrowth(growth) ||
      std::ranges::any_of(capture.processes, &Process::is_paused))
    return std::nullopt;
  return *capture.room_bytes / rate;
}

std::optional<double> Explanation::SecondsToLimit(
    const Finding& finding) const {
  const double rate = finding.CostPerSecond();
  return capture.room_bytes && rate > 0 && finding.part != kFiles &&
                 !KernelDeniesGrowth(growth) && !growth.is_partly_unrecorded()
             ? std::optional(*capture.room_bytes / rate)
             : std::nullopt;
}

std::optional<double> Explanation::LastSeenRss() const {
  const Process& root = capture.root();
  if (root.oom_kill && root.oom_kill->resident)
    return static_cast<double>(*root.oom_kill->resident);
  if (!HasPresentReading(capture, root)) return std::nullopt;
  return root.readings.back().resident;
}

std::optional<double> Explanation::PeakRss() const {
  const Process& root = capture.root();
  const std::optional<double> last = LastSeenRss();
  if (!last) return std::nullopt;
  double peak = *last;
  for (const KernelReading& reading : root.readings)
    peak = std::max(peak, reading.peak_resident);
  return peak;
}

std::vector<Part> Explanation::RankedParts() const {
  std::vector<Part> parts;
  for (size_t part = 0; part < kPartCount; ++part)
    parts.push_back(static_cast<Part>(part));
  std::ranges::stable_sort(parts, std::greater(), [&](Part part) {
    if (capture.accounts) return capture.accounts->parts[part];
    return std::abs(WeightOf(part)) * LikelyResidentShare(part);
  });
  return parts;
}

}  // namespace heapsift::cli
