#include "cli/analysis/growth_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/system.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using absl::StrCat;

// Of the largest such site, since a pause in the load also pauses a leak.
std::string StatePastGrowth(const Explanation& explanation) {
  const Reading& reading = explanation.reading;
  const double least = explanation.RequestedIn(kMallocInUse) / 20;
  for (const Finding& finding : explanation.findings) {
    const std::optional<PastGrowth>& past = finding.trend.past;
    if (!past || finding.kind != SiteKind::kMalloc || finding.requested < least)
      continue;
    return StrCat(finding.lead().WithLine(), " grew by ",
                  FormatBytes(past->bytes_per_second), "/s for ",
                  FormatSeconds(past->seconds), ", and stopped ",
                  FormatSeconds(past->seconds_ago),
                  reading.live ? " ago" : " before the process was last seen",
                  ". If the load stopped then too, it may be a leak.");
  }
  return "";
}

}  // namespace

std::string FormatRate(const Trend& trend) {
  return absl::StrFormat(
      "%s/s (±%.0f%%)", FormatBytes(trend.bytes_per_second),
      std::max(100 * trend.error / trend.bytes_per_second, 1.0));
}

std::string NameVerdict(const Reading& reading, const Finding& finding) {
  if (reading.is_profile) return "";
  if (reading.is_paused() && finding.kind == SiteKind::kMalloc) return "paused";
  if (finding.lacks_samples)
    return reading.shows_peak ? "at the peak" : "cannot tell";
  if (finding.is_growing()) return "growing";
  if (finding.trend.verdict == Verdict::kSteady) return "steady";
  return finding.trend.wanted_interval != 0 ? "too few samples"
                                            : "too early to tell";
}

std::string DateMoment(const Reading& reading, double seconds_after_start) {
  const absl::Time moment =
      absl::FromUnixNanos(reading.snapshot.header.process.start_nanos) +
      absl::Seconds(seconds_after_start);
  return StrCat(
      absl::FormatTime("%Y-%m-%d %H:%M:%S", moment, absl::LocalTimeZone()),
      ", ", FormatSeconds(seconds_after_start), " after the start");
}

std::string StateGrowth(const Explanation& explanation) {
  const Reading& reading = explanation.reading;
  const std::vector<const Finding*> growing = explanation.Growing();
  if (growing.empty()) {
    if (std::string past = StatePastGrowth(explanation); !past.empty())
      return past;
    const bool any_steady =
        std::ranges::any_of(explanation.findings, [](const Finding& finding) {
          return finding.trend.verdict == Verdict::kSteady;
        });
    return any_steady && !reading.is_paused() &&
                   std::ranges::none_of(explanation.findings,
                                        &Finding::lacks_samples)
               ? StrCat("No site ", reading.live ? "shows" : "showed",
                        " growth.")
               : "";
  }
  const Finding& fastest = *growing.front();
  std::string text = StrCat(
      fastest.lead().WithLine(), reading.live ? " has" : " had",
      " been growing by ", FormatRate(fastest.trend),
      fastest.kind != SiteKind::kMalloc && !fastest.resident
          ? " of address space"
          : "",
      " for ", FormatSeconds(fastest.trend.seconds), ", since ",
      DateMoment(reading, SecondsLived(reading) - fastest.trend.seconds), ".");
  constexpr double kLongStartUp = 120;
  if (!reading.live && SecondsLived(reading) < kLongStartUp &&
      fastest.trend.seconds > 0.9 * SecondsLived(reading)) {
    text +=
        " That may have been its start-up, if it ran on without allocating.";
  }
  if (growing.size() > 1) {
    absl::StrAppend(
        &text, " ",
        FormatCount(static_cast<double>(growing.size() - 1), "other site"),
        reading.live ? (growing.size() == 2 ? " grows" : " grow") : " grew",
        " too.");
  }
  if (const std::optional<double> seconds = explanation.SecondsToLimit()) {
    absl::StrAppend(&text, " At this pace, ",
                    reading.is_limited_by_cgroup
                        ? "its cgroup reaches its limit"
                        : "the machine runs out of memory",
                    " in ", FormatSeconds(*seconds), ".");
  }
  return text;
}

std::string StateUnsettled(const Explanation& explanation) {
  // Beside a leak that has been found, a small site is only a distraction.
  const double least = explanation.RequestedIn(kMallocInUse) /
                       (explanation.Growing().empty() ? 100 : 10);
  for (const Finding& finding : explanation.findings) {
    const uint64_t interval = finding.trend.wanted_interval;
    if (interval == 0 || finding.requested < least) continue;
    const std::string name = finding.lead().WithLine();
    // Or it would seem to take back the verdict on its namesake.
    const bool namesake_grows = std::ranges::any_of(
        explanation.Growing(),
        [&](const Finding* other) { return other->lead().WithLine() == name; });
    const std::string unsettled =
        StrCat(namesake_grows ? "Another path to " : "", name,
               " has too few samples to tell if it grows; ");
    if (explanation.reading.snapshot.header.settings.is_widened()) {
      return unsettled + "more room for samples would settle it.";
    }
    // Its samples date from before the interval was changed.
    if (const uint64_t present =
            explanation.reading.snapshot.header.settings.interval;
        explanation.reading.live && present != 0 && present <= interval) {
      return unsettled + "the present interval will settle it in time.";
    }
    const std::string size =
        interval >= 1024 ? StrCat(interval / 1024, "K") : StrCat(interval);
    return StrCat(unsettled,
                  explanation.reading.live
                      ? StrCat("`heapsift set ", explanation.reading.pid,
                               " --sample-bytes ", size, "`")
                      : "HEAPSIFT_SAMPLE_BYTES=" + size,
                  " would settle it.");
  }
  return "";
}

std::string DescribePeak(const Reading& reading) {
  const HeapTotals& totals = reading.snapshot.header.totals;
  return StrCat("peak ", FormatBytes(static_cast<double>(totals.peak_bytes)),
                totals.peak_monotonic_nanos == 0
                    ? ""
                    : StrCat(", ",
                             FormatSeconds(SecondsAfterStart(
                                 reading, totals.peak_monotonic_nanos)),
                             " after the start"));
}

}  // namespace heapsift::cli
