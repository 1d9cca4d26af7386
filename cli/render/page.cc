#include "cli/render/page.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/analysis/changes.h"
#include "cli/analysis/evidence.h"
#include "cli/analysis/holders.h"
#include "cli/render/answer.h"
#include "cli/render/flame.h"
#include "cli/render/holders.h"
#include "cli/render/json.h"
#include "cli/render/page_assets.h"
#include "cli/render/phrases.h"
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
    if (!finding.is_growing() && finding.bytes() != 0)
      findings.push_back(&finding);
  }
  std::ranges::stable_sort(
      std::span(findings).subspan(growing), std::greater(),
      [](const Finding* finding) {
        return std::abs(finding->bytes()) *
               (finding->resident ? 1 : LikelyResidentShare(finding->part));
      });
  findings.resize(std::min(findings.size(), kMostSites));
  return findings;
}

std::string DescribeTrend(const Explanation& explanation,
                          const Finding& finding) {
  if (!finding.is_growing()) return "";
  const Capture& capture = explanation.capture;
  const std::optional<double> left = explanation.SecondsToLimit(finding);
  return absl::StrCat(
      FormatBytes(finding.trend.bytes_per_second), "/s (±",
      FormatError(finding.trend.error / finding.trend.bytes_per_second),
      ") since ",
      DateMoment(capture, capture.SecondsLived() - finding.trend.seconds),
      left ? "; limit in " + FormatSeconds(*left) : "");
}

Json SiteRows(const Explanation& explanation) {
  Json rows = Json::array();
  for (const Finding* finding : Notable(explanation)) {
    Json stack = Json::array();
    for (const Call* call : explanation.CallsOf(*finding)) {
      if (stack.size() < kMostCalls) stack.push_back(WithLine(*call));
    }
    rows.push_back({{"site", Describe(*finding, kWidth)},
                    {"bytes", Whole(finding->bytes())},
                    {"error", Whole(finding->error)},
                    {"count", DescribeCount(explanation.capture, *finding)},
                    {"verdict", NameVerdict(explanation, *finding)},
                    {"trend", DescribeTrend(explanation, *finding)},
                    {"holders", DescribeHolders(HoldersOf(*finding), kWidth)},
                    {"stack", stack}});
  }
  return rows;
}

Json Parts(const Explanation& explanation) {
  Json parts = Json::array();
  const std::optional<Accounts>& accounts = explanation.capture.accounts;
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

// Other times are scaled to `bytes`, since mappings and threads are known then
// only by their address space.
Json SeriesOf(const std::string& name, const Curve& curve, double bytes) {
  const double scale = bytes / std::max(curve.level(), 1.0);
  Json points = Json::array();
  for (const Curve::Point& point : curve.points)
    points.push_back(PointOf(point.time, scale * point.level));
  return {{"name", name},
          {"partial", curve.guessed_bytes > curve.level() / 4},
          {"points", points}};
}

Json Timeline(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  Json series = Json::array();
  // The heap and RSS are of one process, and of all its labels.
  const bool is_whole =
      capture.processes.size() == 1 && explanation.query.labels.empty();
  if (is_whole && !capture.root().heap_history.empty())
    series.push_back(SeriesOf("all blocks in use", CurveOfHeap(capture),
                              explanation.RequestedIn(kMallocInUse)));
  for (const Finding* finding : Notable(explanation)) {
    const bool is_comparable = finding->resident || finding->is_growing() ||
                               LikelyResidentShare(finding->part) == 1;
    if (series.size() <= kMostSeries && finding->samples != 0 && is_comparable)
      series.push_back(SeriesOf(WithLine(finding->lead.call()),
                                CurveOf(capture, finding->rows),
                                finding->bytes()));
  }
  if (const std::optional<Curve>& rss = explanation.growth.rss_curve;
      rss && is_whole)
    series.push_back(SeriesOf("RSS", *rss, rss->level()));
  return {{"seconds", Tenths(capture.SecondsLived())},
          {"end", capture.root().live ? "now" : "last seen"},
          {"series", series}};
}

Json ChangeRows(std::span<const Change> changes, const Explanation& earlier,
                const Explanation& later) {
  Json rows = Json::array();
  for (const ChangedLine& line : GroupChanges(changes, earlier, later)) {
    if (rows.size() == kMostSites) break;
    rows.push_back({{"site", Describe(line.lead, kWidth)},
                    {"before", Whole(line.before)},
                    {"after", Whole(line.after)},
                    {"error", Whole(2 * std::sqrt(line.variance))}});
  }
  return {{"base", NameSubject(earlier.capture)},
          {"before", Whole(earlier.RequestedIn(kMallocInUse))},
          {"after", Whole(later.RequestedIn(kMallocInUse))},
          {"rows", rows}};
}

Json PageData(const Explanation& explanation, const Explanation* earlier,
              const std::string& target) {
  const Capture& capture = explanation.capture;
  const Answer answer(explanation, target);
  Json data = {{"subject", NameSubject(capture)},
               {"version", kVersion},
               {"answer", answer.headline},
               {"growth", answer.growth},
               {"grows", explanation.verdict() == Verdict::kGrowing},
               {"advice", answer.advice},
               {"notes", answer.notes},
               {"resident", capture.accounts.has_value()},
               {"parts", Parts(explanation)},
               {"sites", SiteRows(explanation)},
               {"timeline", capture.profile ? Json() : Timeline(explanation)},
               {"changes", nullptr}};
  if (earlier == nullptr) {
    data["flame"] = FlameOf(explanation);
    return data;
  }
  const std::vector<Change> changes =
      EarlierSites(earlier->capture, earlier->rows, Sameness::kFunctions)
          .CompareWith(capture, explanation.rows);
  data["changes"] = ChangeRows(changes, *earlier, explanation);
  data["flame"] = FlameOfChanges(changes, *earlier, explanation);
  return data;
}

}  // namespace

std::string FormatPage(const Explanation& explanation,
                       const Explanation* earlier, const std::string& target) {
  const std::string data = PageData(explanation, earlier, target)
                               .dump(-1, ' ', /*ensure_ascii=*/false,
                                     Json::error_handler_t::replace);
  // With no <, no name can end the element that holds it.
  const std::string inert = absl::StrReplaceAll(data, {{"<", "\\u003c"}});
  return absl::StrReplaceAll(AbslView(kPageHtml),
                             {{"@STYLE@", AbslView(kPageStyle)},
                              {"@D3@", AbslView(kD3)},
                              {"@DATA@", inert},
                              {"@SCRIPT@", AbslView(kPageScript)}});
}

}  // namespace heapsift::cli
