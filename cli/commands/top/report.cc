#include "cli/commands/top/report.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/analysis/answer.h"
#include "cli/analysis/gaps.h"
#include "cli/analysis/growth_text.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using Lines = std::vector<std::string>;

// What goes last in a row that is too long, since the screen cuts its end.
enum class Expendable : uint8_t { kDetails, kSite };

std::string FormatRow(const Finding& finding, const std::string& column,
                      const std::string& details, Expendable expendable,
                      size_t width) {
  const std::string start =
      absl::StrFormat("%11s %13s  ", FormatBytes(finding.bytes()), column);
  const size_t room =
      width - std::min(width, start.size() + details.size() + 2);
  const std::string site = finding.Describe(room);
  return site.size() <= room || expendable == Expendable::kDetails
             ? absl::StrCat(start, site, "; ", details)
             : absl::StrCat(start, details, "; ", site);
}

Lines Heading(const Reading& reading, double in_use) {
  const LedgerHeader& header = reading.snapshot.header;
  const uint64_t interval = header.settings.coarser_interval();
  std::string state = "sampling paused";
  if (!reading.live) {
    state = reading.is_profile ? "from a profile" : "dead";
  } else if (header.settings.interval != 0) {
    state = "a sample every " + FormatBytes(static_cast<double>(interval));
  }
  if (header.missing_bytes != 0)
    state += "; the ledger is full, so new sites count as [overflow]";
  std::string totals = "In use " + FormatBytes(in_use);
  if (reading.resident_bytes)
    absl::StrAppend(&totals, ", RSS ", FormatBytes(*reading.resident_bytes));
  if (reading.processes == 1 && header.totals.peak_bytes != 0)
    absl::StrAppend(&totals, ", ", DescribePeak(reading));
  if (!reading.is_profile)
    absl::StrAppend(
        &totals, ", allocated ",
        FormatBytes(static_cast<double>(header.totals.allocated_bytes)));
  return {absl::StrCat(NameSubject(reading), ", ", state), totals};
}

void AddLargest(const Explanation& explanation, size_t max_sites, size_t width,
                Lines& lines) {
  const double in_use = explanation.RequestedIn(kMallocInUse);
  lines.insert(lines.end(), {"", "Largest"});
  std::vector<std::reference_wrapper<const Finding>> largest(
      explanation.findings.begin(), explanation.findings.end());
  std::ranges::stable_sort(largest, std::greater(), &Finding::requested);
  size_t count = 0;
  for (const Finding& finding : largest) {
    if (finding.kind != SiteKind::kMalloc || finding.requested == 0 ||
        ++count > max_sites)
      continue;
    const std::string verdict = NameVerdict(explanation.reading, finding);
    lines.push_back(FormatRow(
        finding, absl::StrFormat("%.1f%%", 100 * finding.requested / in_use),
        absl::StrCat(finding.DescribeCount(), verdict.empty() ? "" : "; ",
                     verdict),
        Expendable::kSite, width));
  }
  if (count == 0) lines.emplace_back("  none");
}

void AddGrowing(const Explanation& explanation, size_t max_sites, size_t width,
                Lines& lines) {
  lines.insert(lines.end(), {"", "Fastest-growing"});
  std::vector<const Finding*> growing = explanation.Growing();
  growing.resize(std::min(growing.size(), max_sites));
  for (const Finding* finding : growing) {
    const Trend& trend = finding->trend;
    std::string details = absl::StrFormat(
        "±%.0f%%, for %s",
        std::max(100 * trend.error / trend.bytes_per_second, 1.0),
        FormatSeconds(trend.seconds));
    if (finding->kind != SiteKind::kMalloc)
      absl::StrAppend(&details, "; ", finding->DescribeCount());
    if (const std::optional<double> seconds =
            explanation.SecondsToLimit(*finding))
      absl::StrAppend(&details, "; limit in ", FormatSeconds(*seconds));
    lines.push_back(FormatRow(
        *finding, absl::StrCat("+", FormatBytes(trend.bytes_per_second), "/s"),
        details, Expendable::kDetails, width));
  }
  if (growing.empty()) lines.emplace_back("  none");
  if (const std::string unsettled = StateUnsettled(explanation);
      !unsettled.empty())
    lines.push_back(unsettled);
}

}  // namespace

Lines FormatReport(const Explanation& explanation, size_t max_sites,
                   size_t width) {
  Lines lines =
      Heading(explanation.reading, explanation.RequestedIn(kMallocInUse));
  AddLargest(explanation, max_sites, width, lines);
  if (!explanation.reading.is_profile)
    AddGrowing(explanation, max_sites, width, lines);
  for (const Lines& notes :
       {explanation.reading.notes, StateGaps(explanation)}) {
    for (const std::string& note : notes)
      std::ranges::copy(WrapWords(note, width), std::back_inserter(lines));
  }
  return lines;
}

}  // namespace heapsift::cli
