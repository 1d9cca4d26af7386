#include "cli/commands/report/page_data.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "absl/strings/str_cat.h"
#include "cli/analysis/advice.h"
#include "cli/analysis/answer.h"
#include "cli/analysis/growth_text.h"
#include "cli/commands/report/flame_data.h"
#include "cli/json/values.h"
#include "cli/text.h"
#include "cli/version.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostSites = 40;
constexpr size_t kMostCalls = 64;
constexpr size_t kMostSeries = 8;
constexpr size_t kWidth = 120;

// Those that grow, and then the largest.
std::vector<const Finding*> Notable(const Explanation& explanation) {
  std::vector<const Finding*> findings = explanation.Growing();
  const size_t growing = findings.size();
  for (const Finding& finding : explanation.findings) {
    if (!finding.is_growing() && finding.bytes() > 0)
      findings.push_back(&finding);
  }
  std::ranges::stable_sort(
      std::span(findings).subspan(growing), std::greater(),
      [](const Finding* finding) {
        return finding->bytes() *
               (finding->resident ? 1 : LikelyResidentShare(finding->part));
      });
  findings.resize(std::min(findings.size(), kMostSites));
  return findings;
}

std::string DescribeTrend(const Explanation& explanation,
                          const Finding& finding) {
  if (!finding.is_growing()) return "";
  const Reading& reading = explanation.reading;
  const std::optional<double> left = explanation.SecondsToLimit(finding);
  return absl::StrCat(
      FormatRate(finding.trend), " since ",
      DateMoment(reading, SecondsLived(reading) - finding.trend.seconds),
      left ? "; limit in " + FormatSeconds(*left) : "");
}

Json SiteRows(const Explanation& explanation) {
  Json rows = Json::array();
  for (const Finding* finding : Notable(explanation)) {
    Json stack = Json::array();
    for (size_t i = 0; i < std::min(finding->calls.size(), kMostCalls); ++i)
      stack.push_back(finding->calls[i]->WithLine());
    rows.push_back({{"site", finding->Describe(kWidth)},
                    {"bytes", Whole(finding->bytes())},
                    {"error", Whole(finding->error)},
                    {"count", finding->DescribeCount()},
                    {"verdict", NameVerdict(explanation.reading, *finding)},
                    {"trend", DescribeTrend(explanation, *finding)},
                    {"stack", stack}});
  }
  return rows;
}

Json Parts(const Explanation& explanation) {
  Json parts = Json::array();
  const std::optional<Accounts>& accounts = explanation.reading.accounts;
  for (const Part part : explanation.RankedParts()) {
    const double bytes =
        accounts ? accounts->parts[part] : explanation.RequestedIn(part);
    if (bytes >= 1)
      parts.push_back(
          {{"title", kPartNames[part].title}, {"bytes", Whole(bytes)}});
  }
  return parts;
}

Json PointOf(double time, double bytes) {
  return Json::array({Tenths(time), Whole(bytes)});
}

Json SeriesOf(const Explanation& explanation, const Finding& finding) {
  constexpr int kSteps = 200;
  const Evidence evidence = explanation.evidence.Of(finding.sites);
  std::set<double> times;
  double unwatched = evidence.freed;
  for (const Evidence::Track& track : evidence.tracks) {
    unwatched -= track.freed;
    for (const Evidence::Level& level : track.held) times.insert(level.time);
  }
  // Between the points of a history, only the blocks that remain are known.
  if (evidence.tracks.empty() || evidence.freed < evidence.sums.back() / 5) {
    for (int i = 0; i < kSteps; ++i) times.insert(evidence.now * i / kSteps);
  }
  // Mappings and threads are known by their address space at other times.
  const double scale = finding.bytes() / std::max(evidence.sums.back(), 1.0);
  Json points = Json::array();
  for (const double time : times) {
    if (time < evidence.now)
      points.push_back(PointOf(time, scale * evidence.HeldAt(time)));
  }
  points.push_back(PointOf(evidence.now, finding.bytes()));
  return {{"name", finding.lead().WithLine()},
          {"partial",
           unwatched > std::max(evidence.sums.back(), evidence.freed) / 4},
          {"points", points}};
}

Json Timeline(const Explanation& explanation) {
  const Reading& reading = explanation.reading;
  Json series = Json::array();
  if (!explanation.evidence.heap().empty()) {
    Json points = Json::array();
    for (const Evidence::Level& level : explanation.evidence.heap())
      points.push_back(PointOf(level.time, level.bytes));
    points.push_back(
        PointOf(SecondsLived(reading), explanation.RequestedIn(kMallocInUse)));
    series.push_back({{"name", "all blocks in use"},
                      {"partial", false},
                      {"points", points}});
  }
  for (const Finding* finding : Notable(explanation)) {
    const bool is_comparable = finding->resident || finding->is_growing() ||
                               LikelyResidentShare(finding->part) == 1;
    if (series.size() <= kMostSeries && finding->samples != 0 && is_comparable)
      series.push_back(SeriesOf(explanation, *finding));
  }
  return {{"seconds", Tenths(SecondsLived(reading))},
          {"end", reading.live ? "now" : "last seen"},
          {"series", series}};
}

// By functions alone, since the two may be of different builds.
Json Changes(const Explanation& base, const Explanation& later) {
  struct Change {
    double difference() const { return after - before; }

    std::string site;
    double before = 0;
    double after = 0;
    double variance = 0;
  };
  std::map<std::string, Change> by_functions;
  const auto add = [&](const Explanation& explanation, double Change::*side) {
    for (const Finding& finding : explanation.findings) {
      if (finding.kind != SiteKind::kMalloc) continue;
      Change& change = by_functions[finding.lead().function + "\n" +
                                    finding.DescribeCallers()];
      if (change.site.empty()) change.site = finding.Describe(kWidth);
      change.*side += finding.requested;
      change.variance += finding.error * finding.error;
    }
  };
  add(later, &Change::after);
  add(base, &Change::before);
  std::vector<Change> changes;
  for (const auto& [key, change] : by_functions) {
    if (change.difference() != 0) changes.push_back(change);
  }
  std::ranges::stable_sort(changes, std::greater(), [](const Change& change) {
    return std::abs(change.difference());
  });
  changes.resize(std::min(changes.size(), kMostSites));
  Json rows = Json::array();
  for (const Change& change : changes) {
    rows.push_back({{"site", change.site},
                    {"before", Whole(change.before)},
                    {"after", Whole(change.after)},
                    {"error", Whole(std::sqrt(change.variance))}});
  }
  return {{"base", NameSubject(base.reading)},
          {"before", Whole(base.RequestedIn(kMallocInUse))},
          {"after", Whole(later.RequestedIn(kMallocInUse))},
          {"rows", rows}};
}

}  // namespace

std::string PageData(const Reading& reading, const Reading* base,
                     const std::string& target) {
  const Explanation explanation(reading);
  std::optional<Explanation> earlier;
  if (base != nullptr) earlier.emplace(*base);
  const Json data = {
      {"subject", NameSubject(reading)},
      {"version", kVersion},
      {"answer", StateAnswer(explanation)},
      {"growth", StateGrowth(explanation)},
      {"advice", Advise(explanation, target)},
      {"notes", StateFacts(explanation)},
      {"resident", reading.accounts.has_value()},
      {"parts", Parts(explanation)},
      {"sites", SiteRows(explanation)},
      {"timeline", reading.is_profile ? Json() : Timeline(explanation)},
      {"changes", earlier ? Changes(*earlier, explanation) : Json()},
      {"flame",
       earlier ? FlameOfChange(*earlier, explanation) : FlameOf(explanation)}};
  return data.dump(-1, ' ', /*ensure_ascii=*/false,
                   Json::error_handler_t::replace);
}

}  // namespace heapsift::cli
