#include "cli/analysis/post_mortem.h"

#include <algorithm>
#include <cmath>

#include "cli/analysis/kernel_curve.h"

namespace heapsift::cli {
namespace {

using enum FactId;

void TellEnd(const Explanation& explanation, Facts& facts) {
  const Process& process = explanation.capture.root();
  const v2::Kernel& kernel = process.header.kernel;
  const std::optional<OomKill>& kill = process.oom_kill;
  if (kill && kill->witness == OomKill::kKernelLog) {
    const uint64_t limit = kill->limit.value_or(kernel.limit);
    facts.push_back(
        Fact{kill->by_cgroup ? kOomKilled : kOomKilledByMachine}
            .AddIf(limit != 0, "limit", static_cast<double>(limit))
            .AddIf(kill->resident.has_value(), "rss",
                   static_cast<double>(kill->resident.value_or(0))));
    return;
  }
  if (kill) facts.push_back({kOomKillInCgroup});
  if (kernel.limit != 0 && HasPresentReading(explanation.capture, process)) {
    const auto limit = static_cast<double>(kernel.limit);
    facts.push_back({kLastSeenAgainstLimit,
                     {{"limit", limit},
                      {"share", process.readings.back().resident / limit}}});
  }
}

}  // namespace

double MostlyOutsideSites(const Explanation& explanation) {
  // A small process has that much in its allocator's and its libraries' tables.
  constexpr double kLeast = 8 << 20;
  const Capture& capture = explanation.capture;
  const Process& root = capture.root();
  if (root.live || capture.processes.size() != 1 || root.readings.empty() ||
      !explanation.growth.rss_curve || !explanation.query.labels.empty() ||
      explanation.shows_peak() || capture.HasCleanedUp() ||
      root.header.settings.paused_nanos != 0 || root.is_paused())
    return 0;
  const KernelReading& last = root.readings.back();
  // Blocks that have been freed since were in use at that reading.
  double rest =
      last.anonymous - std::max(static_cast<double>(root.header.kernel.heap) -
                                    explanation.RequestedIn(kMallocInUse),
                                0.0);
  rest -= static_cast<double>(root.header.attachment.anonymous);
  double variance = 0;
  for (const Finding& finding : explanation.findings) {
    if (finding.part != kFiles && finding.part != kShared)
      rest -= finding.requested;
    variance += finding.error * finding.error;
  }
  return rest - std::sqrt(variance) > std::max(last.resident / 2, kLeast) ? rest
                                                                          : 0;
}

Facts PostMortemOf(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  Facts facts;
  if (!capture.root().live) TellEnd(explanation, facts);
  Fact others = {kDescendantsOomKilled};
  for (const Process& process : capture.processes) {
    if (&process != &capture.root() && process.oom_kill &&
        process.oom_kill->witness == OomKill::kKernelLog)
      others.pids.push_back(process.pid);
  }
  others.values["count"] = static_cast<double>(others.pids.size());
  if (!others.pids.empty()) facts.push_back(others);
  if (capture.root().live || capture.accounts) return facts;
  if (const double outside = MostlyOutsideSites(explanation); outside > 0)
    facts.push_back({kOutsideSites, {{"size", outside}}});
  facts.push_back({kResidenceUnknown});
  return facts;
}

}  // namespace heapsift::cli
