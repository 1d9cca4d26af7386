#include "cli/commands/top/report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/system.h"
#include "cli/analysis/answer.h"
#include "cli/analysis/sites.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// `second_column` turns a site's bytes into a share or a rate.
template <typename Column>
void AppendSites(const std::vector<Site>& sites, size_t max_sites,
                 Column second_column, std::vector<std::string>& lines) {
  if (sites.empty()) lines.emplace_back("  none");
  for (size_t i = 0; i < std::min(sites.size(), max_sites); ++i) {
    lines.push_back(absl::StrFormat(
        "%11s %13s  %s", FormatBytes(sites[i].bytes),
        second_column(sites[i].bytes), absl::StrJoin(sites[i].frames, " <- ")));
  }
}

std::vector<std::string> Heading(const Reading& reading, double in_use) {
  const LedgerHeader& header = reading.snapshot.header;
  const auto bytes = [](uint64_t count) {
    return FormatBytes(static_cast<double>(count));
  };
  const uint64_t interval = header.settings.interval;
  std::string state = "sampling paused";
  if (!reading.live) {
    state = "dead";
  } else if (interval != 0) {
    state = "a sample every " +
            bytes(std::max(interval, header.settings.widened_interval));
  }
  const bool is_full = header.missing_bytes != 0;
  return {absl::StrFormat(
              "%s, %s%s", NameSubject(reading), state,
              is_full ? "; the ledger is full, so new sites count as [overflow]"
                      : ""),
          absl::StrFormat("In use %s, peak %s, allocated %s%s",
                          FormatBytes(in_use), bytes(header.totals.peak_bytes),
                          bytes(header.totals.allocated_bytes),
                          reading.resident_bytes
                              ? ", RSS " + FormatBytes(*reading.resident_bytes)
                              : "")};
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FormatReport(
    const Reading& reading, const Comparison& comparison, size_t max_sites) {
  const Snapshot& snapshot = reading.snapshot;
  const SiteNames site_names(snapshot, *reading.names);
  const SiteRanking now =
      RankSites(snapshot, site_names, &Snapshot::Site::live, SIZE_MAX);
  std::vector<std::string> lines = Heading(reading, now.total_bytes);
  lines.insert(lines.end(), {"", "Largest"});
  const auto share = [&](double bytes) {
    return absl::StrFormat("%.1f%%", 100 * bytes / now.total_bytes);
  };
  AppendSites(now.largest, max_sites, share, lines);

  lines.emplace_back();
  if (comparison.baseline == nullptr) {
    lines.emplace_back("Fastest-growing: measuring");
    return lines;
  }
  const double seconds =
      static_cast<double>(comparison.age_nanos) / kNanosPerSecond;
  lines.push_back(
      comparison.from_birth_times
          ? absl::StrFormat("Fastest-growing: allocated in the %.1f s before "
                            "the last sample, and not freed",
                            seconds)
          : absl::StrFormat("Fastest-growing in the last %.1f s", seconds));
  const auto rate = [&](double bytes) {
    return "+" + FormatBytes(bytes / seconds) + "/s";
  };
  const absl::StatusOr<std::vector<Site>> grown =
      RankGrowth(snapshot, site_names, *comparison.baseline);
  if (!grown.ok()) return grown.status();
  AppendSites(*grown, max_sites, rate, lines);
  return lines;
}

}  // namespace heapsift::cli
