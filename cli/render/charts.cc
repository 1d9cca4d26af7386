#include "cli/render/charts.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/timeline.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostGrowthCharts = 4;
constexpr size_t kMostSiteLines = 5;
// A limit that is further up would press all else against the axis.
constexpr double kMostLimitOverTop = 4;

double Milliseconds(double seconds) { return std::round(1e3 * seconds) / 1e3; }

double TopOf(const Levels& levels) {
  return levels.empty() ? 0 : std::ranges::max(levels, {}, &Level::bytes).bytes;
}

Json SeriesOf(const std::string& name, const char* role, bool grows,
              const Levels& levels) {
  Json points = Json::array();
  for (size_t i = 0; i < levels.size(); ++i) {
    const Level& level = levels[i];
    const bool goes_on = i > 0 && i + 1 < levels.size() &&
                         Whole(level.bytes) == Whole(levels[i - 1].bytes) &&
                         level.is_guess == levels[i - 1].is_guess;
    if (!goes_on)
      points.push_back(Json::array(
          {Milliseconds(level.time), Whole(level.bytes), level.is_guess}));
  }
  return {{"name", name}, {"role", role}, {"grows", grows}, {"points", points}};
}

Json ChartOfOne(const std::string& title, Json series, double onset) {
  return {{"title", title},
          {"onset", Milliseconds(onset)},
          {"limit", nullptr},
          {"peak", nullptr},
          {"series", Json::array({std::move(series)})},
          {"note", ""}};
}

// Each is as short as it can be, and still differ from the others.
std::vector<std::string> DistinctNames(
    std::span<const Finding* const> findings) {
  const auto label_of = [](const Finding& finding) {
    return finding.label.empty() ? "" : finding.label + ": ";
  };
  std::vector<std::string> names;
  for (const Finding* finding : findings) {
    names.push_back(
        absl::StrCat(label_of(*finding), WithLine(finding->lead.call()),
                     finding->kind == SiteKind::kMapping  ? ", mappings"
                     : finding->kind == SiteKind::kThread ? ", threads"
                                                          : ""));
  }
  const auto extend_repeats = [&](const auto& more) {
    std::map<std::string, int> counts;
    for (const std::string& name : names) ++counts[name];
    for (size_t i = 0; i < names.size(); ++i) {
      if (counts[names[i]] > 1) names[i] += more(i);
    }
  };
  for (size_t caller = 1; caller <= kCallersNamed; ++caller) {
    extend_repeats([&](size_t i) {
      const Calls& path = findings[i]->lead.path;
      return caller < path.size() && !findings[i]->has_many_callers
                 ? " <- " + Shown(*path[caller])
                 : "";
    });
  }
  extend_repeats([](size_t i) { return absl::StrCat(" (", i + 1, ")"); });
  return names;
}

class Charts {
 public:
  Charts(const Explanation& explanation,
         std::span<const Finding* const> findings);

  Json Encode() const {
    return {
        {"seconds", Milliseconds(capture_.SecondsLived())},
        {"origin",
         absl::StrCat(
             "the ", NameStart(capture_), ", at ",
             FormatDate(capture_.first_recorded().header.process.start_nanos))},
        {"end", capture_.root().live ? "the report" : "last seen"},
        {"whole", Overview()},
        {"growth", Growing()}};
  }

 private:
  bool is_filtered() const { return !explanation_.query.labels.empty(); }
  Json RssSeries() const {
    return SeriesOf(capture_.processes.size() == 1
                        ? "RSS"
                        : "RSS, less what workers share or copy",
                    "rss", explanation_.growth.rss.is_growing(), rss_);
  }
  Json HeapSeries() const {
    return SeriesOf(is_filtered() ? "Heap, of the chosen labels" : "Heap",
                    "heap", explanation_.growth.heap.is_growing(), heap_);
  }
  Json SiteSeries(size_t i) const {
    return SeriesOf(names_[i], "site", findings_[i]->is_growing(),
                    LevelsOfFinding(capture_, *findings_[i], heap_));
  }
  Json GrowthChart(Json series, const Trend& trend) const;
  Json DoubtfulChart(size_t i) const;
  Json Growing() const;
  Json Overview() const;

  const Explanation& explanation_;
  const Capture& capture_;
  const Levels rss_;
  const Levels heap_;
  std::vector<const Finding*> findings_;  // Those that can be drawn.
  std::vector<std::string> names_;
};

Charts::Charts(const Explanation& explanation,
               std::span<const Finding* const> findings)
    : explanation_(explanation),
      capture_(explanation.capture),
      rss_(is_filtered() ? Levels() : LevelsOfRss(explanation)),
      heap_(LevelsOfHeap(explanation)) {
  for (const Finding* finding : findings) {
    const bool is_comparable = finding->resident || finding->is_growing() ||
                               LikelyResidentShare(finding->part) == 1;
    const bool has_past =
        finding->samples != 0 ||
        std::ranges::any_of(finding->rows, [](const Row& row) {
          return !row.detail().history.empty();
        });
    if (is_comparable && has_past) findings_.push_back(finding);
  }
  std::stable_partition(
      findings_.begin(), findings_.end(), [](const Finding* finding) {
        return finding->is_growing() || finding->MayBeGrowing();
      });
  findings_.resize(std::min(findings_.size(), kMostSiteLines));
  names_ = DistinctNames(findings_);
}

Json Charts::GrowthChart(Json series, const Trend& trend) const {
  const std::string title = absl::StrCat(
      series["name"].get<std::string>(), capture_.root().live ? " has" : " had",
      " been growing by ", DescribeRise(capture_, trend), ".");
  return ChartOfOne(title, std::move(series),
                    std::max(capture_.SecondsLived() - trend.seconds, 0.0));
}

// It has no onset, so its oldest sample is marked.
Json Charts::DoubtfulChart(size_t i) const {
  const Trend& trend = findings_[i]->trend;
  const std::string title = absl::StrCat(
      names_[i], " rose by ",
      FormatBytes(trend.bytes_per_second * trend.seconds), " (±",
      FormatError(trend.error / trend.bytes_per_second), ") in the last ",
      FormatSeconds(trend.seconds), ", but has too few samples for a verdict.");
  double first = capture_.SecondsLived();
  for (const Row& row : findings_[i]->rows) {
    for (const Snapshot::Sample& sample : row.detail().samples)
      first = std::min(
          first, capture_.SecondsAfterStart(sample.birth_monotonic_nanos));
  }
  return ChartOfOne(title, SiteSeries(i), first);
}

// Each on a scale of its own.
Json Charts::Growing() const {
  Json charts = Json::array();
  for (size_t i = 0; i < findings_.size() && charts.size() < kMostGrowthCharts;
       ++i) {
    // The past of what is resident in a site was not recorded.
    if (findings_[i]->is_growing() && !findings_[i]->is_being_touched)
      charts.push_back(GrowthChart(SiteSeries(i), findings_[i]->trend));
  }
  const Growth& growth = explanation_.growth;
  if (const size_t more = explanation_.Growing().size() - charts.size();
      more != 0 && !charts.empty())
    charts.back()["note"] = absl::StrCat(
        "Left out: ",
        FormatCount(static_cast<double>(more), "more growing site"),
        ", listed under Sites.");
  const bool has_no_site = charts.empty();
  if (growth.heap.is_growing() && !heap_.empty() &&
      (has_no_site || growth.spread))
    charts.push_back(GrowthChart(HeapSeries(), growth.heap));
  if (growth.rss.is_growing() && !rss_.empty() &&
      (charts.empty() || growth.remainder))
    charts.push_back(GrowthChart(RssSeries(), growth.rss));
  for (size_t i = 0; i < findings_.size() && charts.size() < kMostGrowthCharts;
       ++i) {
    if (findings_[i]->MayBeGrowing()) charts.push_back(DoubtfulChart(i));
  }
  return charts;
}

Json Charts::Overview() const {
  const bool is_alone = capture_.processes.size() == 1;
  std::vector<std::string> notes;
  Json series = Json::array();
  if (!rss_.empty()) {
    series.push_back(RssSeries());
    if (!is_alone)
      notes.emplace_back(
          "RSS is the first process's, plus the anonymous memory that each "
          "other one has added. What a new worker takes as it starts is drawn "
          "as if it had always been there, and workers that ended earlier are "
          "left out.");
  } else {
    notes.emplace_back(
        is_filtered()
            ? "RSS and the limit are left out, since they have no labels."
            : "RSS was not recorded.");
  }
  series.push_back(HeapSeries());
  for (size_t i = 0; i < findings_.size(); ++i) series.push_back(SiteSeries(i));
  const auto sites = std::ranges::count_if(
      explanation_.findings,
      [](const Finding& finding) { return finding.bytes() != 0; });
  if (std::cmp_greater(sites, findings_.size()))
    notes.push_back(
        absl::StrCat("Lines are drawn for ", findings_.size(), " of ",
                     FormatCount(static_cast<double>(sites), "site"), "."));

  // A short peak may lie between two points.
  const HeapTotals& totals = capture_.root().header.totals;
  const auto peak = static_cast<double>(totals.peak_bytes);
  const bool shows_peak = is_alone && !is_filtered() &&
                          totals.peak_monotonic_nanos != 0 &&
                          peak > 1.25 * heap_.back().bytes + 0x1p22;
  const auto limit = static_cast<double>(is_filtered() ? 0 : LimitOf(capture_));
  const bool shows_limit =
      limit != 0 &&
      limit <= kMostLimitOverTop * std::max({TopOf(rss_), TopOf(heap_)});
  if (limit != 0)
    notes.push_back(
        absl::StrCat("The limit of ", FormatBytes(limit),
                     shows_limit ? "" : ", which is above the chart,",
                     " is the latest of its cgroup, and other processes there "
                     "count towards it."));
  return {
      {"title", ""},
      {"onset", nullptr},
      {"limit", If(shows_limit, Whole(limit))},
      {"peak",
       If(shows_peak,
          Json::array({Milliseconds(std::min(capture_.SecondsAfterStart(
                                                 totals.peak_monotonic_nanos),
                                             capture_.SecondsLived())),
                       totals.peak_bytes, false}))},
      {"series", series},
      {"note", absl::StrJoin(notes, " ")}};
}

}  // namespace

std::string DescribeRise(const Capture& capture, const Trend& trend) {
  return absl::StrCat(
      FormatBytes(trend.bytes_per_second), "/s (±",
      FormatError(trend.error / trend.bytes_per_second), ") since ",
      DateMoment(capture, capture.SecondsLived() - trend.seconds));
}

Json TimelineOf(const Explanation& explanation,
                std::span<const Finding* const> findings) {
  if (!explanation.capture.first_recorded().has_ledger()) return nullptr;
  return Charts(explanation, findings).Encode();
}

}  // namespace heapsift::cli
