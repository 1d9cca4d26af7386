#include "cli/render/top.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <set>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/growth_facts.h"
#include "cli/analysis/notes.h"
#include "cli/render/churn.h"
#include "cli/render/facts.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using Lines = std::vector<std::string>;

// What goes last in a row that is too long, since the screen cuts its end.
enum class Expendable : uint8_t { kDetails, kSite };

std::string FinishRow(const std::string& start, const Finding& finding,
                      const std::string& details, Expendable expendable,
                      size_t width) {
  const size_t room =
      width - std::min(width, start.size() + details.size() + 2);
  const std::string site = Describe(finding, room);
  return start + (site.size() <= room || expendable == Expendable::kDetails
                      ? JoinDetails({site, details})
                      : JoinDetails({details, site}));
}

std::string FormatRow(const Capture& capture, const Finding& finding,
                      const std::string& column, const std::string& details,
                      Expendable expendable, size_t width) {
  return FinishRow(
      absl::StrFormat("%11s %13s  ", FormatSize(capture, finding.bytes()),
                      column),
      finding, details, expendable, width);
}

std::string DescribeSampling(const Capture& capture) {
  if (capture.root().is_copy) return "from a copy";
  if (!capture.root().live) return capture.profile ? "from a profile" : "dead";
  std::set<uint64_t> intervals;
  size_t paused = 0;
  for (const Process& process : capture.processes) {
    if (process.is_paused()) {
      ++paused;
    } else if (process.has_ledger()) {
      intervals.insert(process.header.settings.coarser_interval());
    }
  }
  if (intervals.empty()) return "sampling paused";
  std::string text =
      "a sample every " + FormatBytes(static_cast<double>(*intervals.begin()));
  if (intervals.size() > 1)
    absl::StrAppend(&text, " to ",
                    FormatBytes(static_cast<double>(*intervals.rbegin())));
  if (paused != 0)
    absl::StrAppend(&text, ", but paused in ", paused, " of the processes");
  return text;
}

Lines Heading(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  const LedgerHeader sum = SumOfHeaders(capture);
  std::string state = DescribeSampling(capture);
  if (sum.missing_bytes != 0 && !capture.profile)
    state += "; the ledger is full, so new sites count as [overflow]";
  std::string totals = absl::StrCat(
      explanation.query.figure == Figure::kAllocated ? "Allocated " : "In use ",
      capture.is_difference() ? "changed by " : "",
      FormatSize(capture, explanation.RequestedIn(kMallocInUse)));
  if (sum.is_attached()) totals += " since the attach";
  if (const std::optional<double> resident = capture.ResidentBytes())
    absl::StrAppend(&totals, ", RSS ", FormatBytes(*resident));
  if (capture.processes.size() == 1 && sum.totals.peak_bytes != 0) {
    absl::StrAppend(&totals, ", peak ",
                    FormatBytes(static_cast<double>(sum.totals.peak_bytes)));
    if (const int64_t nanos = sum.totals.peak_monotonic_nanos; nanos != 0)
      absl::StrAppend(&totals, ", ",
                      FormatSeconds(capture.SecondsAfterStart(nanos)),
                      " after the ", NameStart(capture));
  }
  if (!capture.profile)
    absl::StrAppend(
        &totals, ", allocated ",
        FormatBytes(static_cast<double>(sum.totals.allocated_bytes)));
  if (!capture.profile)
    absl::StrAppend(&state, "; it ", SayVerdict(explanation));
  return {absl::StrCat(NameSubject(capture), ", ", state), totals};
}

void AddLargest(const Explanation& explanation, size_t max_sites, size_t width,
                Lines& lines) {
  lines.insert(lines.end(), {"", "Largest"});
  std::vector<const Finding*> largest;
  double total = 0;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMalloc || finding.requested == 0) continue;
    largest.push_back(&finding);
    total += std::abs(finding.requested);
  }
  std::ranges::stable_sort(largest, std::greater(), [](const Finding* finding) {
    return std::abs(finding->requested);
  });
  largest.resize(std::min(largest.size(), max_sites));
  for (const Finding* finding : largest) {
    lines.push_back(FormatRow(
        explanation.capture, *finding,
        absl::StrFormat("%.1f%%", 100 * std::abs(finding->requested) / total),
        JoinDetails({DescribeCount(explanation.capture, *finding),
                     NameVerdict(explanation, *finding)}),
        Expendable::kSite, width));
  }
  if (largest.empty()) lines.emplace_back("  none");
}

void AddGrowing(const Explanation& explanation, size_t max_sites, size_t width,
                Lines& lines) {
  lines.insert(lines.end(), {"", "Fastest-growing"});
  std::vector<const Finding*> growing = explanation.Growing();
  growing.resize(std::min(growing.size(), max_sites));
  for (const Finding* finding : growing) {
    const Trend& trend = finding->trend;
    std::string details =
        absl::StrCat("±", FormatError(trend.error / trend.bytes_per_second),
                     ", for ", FormatSeconds(trend.seconds));
    if (finding->kind != SiteKind::kMalloc)
      absl::StrAppend(&details, "; ",
                      DescribeCount(explanation.capture, *finding));
    if (const std::optional<double> seconds =
            explanation.SecondsToLimit(*finding))
      absl::StrAppend(&details, "; limit in ", FormatSeconds(*seconds));
    lines.push_back(
        FormatRow(explanation.capture, *finding,
                  absl::StrCat("+", FormatBytes(trend.bytes_per_second), "/s"),
                  details, Expendable::kDetails, width));
  }
  if (growing.empty()) lines.emplace_back("  none");
  if (explanation.growth.spread || explanation.growth.remainder) {
    const std::vector<std::string> whole =
        SayEach(GrowthOfWhole(explanation), {&explanation.capture});
    std::ranges::copy(WrapWords(absl::StrJoin(whole, " "), width),
                      std::back_inserter(lines));
  }
  if (const std::optional<Fact> unsettled = UnsettledOf(explanation))
    lines.push_back(Say(*unsettled));
}

// A heap that is small or empty may well be busy.
void AddBusiest(const Explanation& explanation, size_t width, Lines& lines) {
  const BusyLines busy(explanation, Ranking::kByCalls);
  if (busy.lines.empty() || busy.MayMissBusiest()) return;
  const BusyLine& line = busy.lines.front();
  lines.insert(
      lines.end(),
      {"", "Most calls so far (--sort calls lists more)",
       FinishRow(absl::StrFormat("%25s  ", FormatShareOf(busy, line.counted)),
                 line.finding,
                 JoinDetails({FormatTotal(busy.ranking, line.counted),
                              DescribeLifetimes(line.churn)}),
                 Expendable::kDetails, width)});
}

void AddBusyLines(const Capture& capture, const BusyLines& busy,
                  size_t max_sites, size_t width, Lines& lines) {
  lines.emplace_back();
  std::ranges::copy(WrapWords(HeadBusyLines(capture, busy), width),
                    std::back_inserter(lines));
  if (busy.RankedOf(busy.total).value == 0)
    lines.push_back(absl::StrCat("  ", SayNoCalls(capture)));
  const bool by_calls = busy.ranking == Ranking::kByCalls;
  const auto amount_of = [&](const Traffic& traffic) {
    return by_calls ? FormatCalls(busy, traffic)
                    : FormatAllocated(busy, traffic);
  };
  const int column =
      static_cast<int>(std::max<size_t>(amount_of(busy.total).size(), 12)) + 2;
  const size_t shown = std::min(busy.lines.size(), max_sites);
  for (const BusyLine& line : std::span(busy.lines).first(shown)) {
    const bool is_idle = busy.RankedOf(line.counted).value == 0;
    const std::string error = FormatErrorOf(busy, line.counted);
    // The sign of an error takes two bytes.
    const std::string start = absl::StrFormat(
        "%*s %-*s %6s  ", column, is_idle ? "-" : amount_of(line.counted),
        error.empty() ? 5 : 6, error,
        is_idle ? "" : FormatShareOf(busy, line.counted));
    const std::string earlier = FormatTotal(busy.ranking, line.churn.traffic);
    const std::string details = JoinDetails(
        {is_idle ? earlier + " earlier" : "", DescribeLifetimes(line.churn)});
    const bool is_wide = width >= kWidthOfBusyLine;
    lines.push_back(FinishRow(start, line.finding, is_wide ? details : "",
                              Expendable::kDetails, width));
    if (!is_wide && !details.empty())
      lines.push_back(std::string(column, ' ') + details);
  }
  if (shown < busy.lines.size())
    lines.push_back("  and " +
                    FormatCount(static_cast<double>(busy.lines.size() - shown),
                                "more line"));
  for (const std::string& caveat :
       {SayUnseenLines(busy), SayEndedWorkers(capture)}) {
    if (!caveat.empty())
      std::ranges::copy(WrapWords(caveat, width), std::back_inserter(lines));
  }
}

void AddCaveats(const Facts& caveats, size_t width, Lines& lines) {
  for (const std::string& note : SayEach(caveats))
    std::ranges::copy(WrapWords(note, width), std::back_inserter(lines));
}

}  // namespace

Lines FormatTop(const Explanation& explanation, size_t max_sites,
                size_t width) {
  Lines lines = Heading(explanation);
  AddLargest(explanation, max_sites, width, lines);
  if (!explanation.capture.profile)
    AddGrowing(explanation, max_sites, width, lines);
  AddBusiest(explanation, width, lines);
  AddCaveats(CaveatsOf(explanation), width, lines);
  return lines;
}

Lines FormatTop(const Explanation& explanation, const BusyLines& busy,
                size_t max_sites, size_t width) {
  Lines lines = Heading(explanation);
  AddBusyLines(explanation.capture, busy, max_sites, width, lines);
  AddCaveats(CaveatsOfCounts(explanation), width, lines);
  return lines;
}

}  // namespace heapsift::cli
