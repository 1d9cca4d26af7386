#include "cli/render/page.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "cli/analysis/churn.h"
#include "cli/analysis/holders.h"
#include "cli/render/answer.h"
#include "cli/render/charts.h"
#include "cli/render/churn.h"
#include "cli/render/comparison.h"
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
  return findings;
}

std::string DescribeTrend(const Explanation& explanation,
                          const Finding& finding) {
  if (!finding.is_growing()) return "";
  const std::optional<double> left = explanation.SecondsToLimit(finding);
  return JoinDetails({DescribeRise(explanation.capture, finding.trend),
                      left ? "limit in " + FormatSeconds(*left) : ""});
}

Json StackOf(const Calls& calls) {
  Json stack = Json::array();
  for (const Call* call :
       std::span(calls).first(std::min(calls.size(), kMostCalls)))
    stack.push_back(WithLine(*call));
  if (calls.size() > kMostCalls)
    stack.push_back("and " +
                    FormatCount(static_cast<double>(calls.size() - kMostCalls),
                                "more caller"));
  return stack;
}

// Of the first of `items`. `sum_up` takes the others, if there are any, and
// says what they come to.
template <typename Item>
Json TableOf(const std::vector<Item>& items, const char* noun,
             const auto& row_of, const auto& sum_up) {
  const size_t shown = std::min(items.size(), kMostSites);
  Json rows = Json::array();
  for (size_t i = 0; i < shown; ++i) rows.push_back(row_of(items[i]));
  const auto others = std::span(items).subspan(shown);
  return {
      {"rows", rows},
      {"note",
       others.empty()
           ? ""
           : absl::StrCat("Left out: ",
                          FormatCount(static_cast<double>(others.size()), noun),
                          ", with ", sum_up(others), " together.")}};
}

Json SitesTable(const Explanation& explanation,
                const std::vector<const Finding*>& findings) {
  const auto row_of = [&](const Finding* finding) -> Json {
    const double size = std::abs(finding->bytes());
    return {{"site", Describe(*finding, kWidth)},
            {"size", FormatSize(explanation.capture, finding->bytes())},
            {"error", finding->error > size / 100
                          ? "±" + FormatError(finding->error / size)
                          : ""},
            {"count", DescribeCount(explanation.capture, *finding)},
            {"verdict", NameVerdict(explanation, *finding)},
            {"trend", DescribeTrend(explanation, *finding)},
            {"holders", DescribeHolders(HoldersOf(*finding), kWidth)},
            {"stack", StackOf(explanation.CallsOf(*finding))}};
  };
  Json table = TableOf(findings, "smaller site", row_of, [&](auto others) {
    double bytes = 0;
    for (const Finding* finding : others) bytes += finding->bytes();
    return FormatSize(explanation.capture, bytes);
  });
  if (findings.empty()) table["note"] = "No site has a sampled block in use.";
  table["title"] = explanation.shows_peak() ? "Sites at the peak"
                   : explanation.query.figure == Figure::kAllocated
                       ? "Sites, by all that they allocated"
                       : "Sites";
  return table;
}

Json HoldersTable(const Explanation& explanation) {
  struct Held {
    std::string holder;
    double bytes = 0;
    // The site that has most of that.
    const Finding* site = nullptr;
    double bytes_of_site = 0;
  };
  std::map<std::string, Held> by_holder;
  const auto add = [&](const HolderShares& shares, const Finding* site) {
    for (const HolderShare& share : shares) {
      const std::string holder = DescribeHolder(share.holder, kWidth);
      Held& held = by_holder.try_emplace(holder, Held{holder}).first->second;
      held.bytes += share.bytes;
      if (share.bytes > held.bytes_of_site)
        held = {holder, held.bytes, site, share.bytes};
    }
  };
  // Those include the sites' blocks.
  add(HoldersOfHeap(explanation.capture), nullptr);
  if (by_holder.empty()) {
    for (const Finding& finding : explanation.findings)
      add(HoldersOf(finding), &finding);
  }
  std::vector<Held> holders;
  holders.reserve(by_holder.size());
  for (auto& [holder, held] : by_holder) holders.push_back(std::move(held));
  std::ranges::stable_sort(holders, std::greater(), &Held::bytes);
  const auto row_of = [](const Held& held) -> Json {
    return {{"size", FormatBytes(held.bytes)},
            {"holder", held.holder},
            {"site", held.site == nullptr
                         ? ""
                         : absl::StrCat(
                               held.bytes_of_site < held.bytes
                                   ? FormatBytes(held.bytes_of_site) + " of it "
                                   : "",
                               "from ", WithLine(held.site->lead.call()))}};
  };
  Json table = TableOf(holders, "smaller holder", row_of, [](auto others) {
    double bytes = 0;
    for (const Held& held : others) bytes += held.bytes;
    return FormatBytes(bytes);
  });
  if (holders.empty())
    table["note"] = explanation.capture.root().live
                        ? "No block was traced to a holder for this page."
                        : "Holders can be found only while a process runs.";
  return table;
}

Json ChurnTable(const Explanation& explanation) {
  const BusyLines busy(explanation, Ranking::kByCalls);
  const auto row_of = [&](const BusyLine& line) -> Json {
    return {{"site", Describe(line.finding, kWidth)},
            {"calls", FormatCalls(busy, line.counted)},
            {"error", FormatErrorOf(busy, line.counted)},
            {"share", FormatShareOf(busy, line.counted)},
            {"allocated", FormatAllocated(busy, line.counted)},
            {"lifetimes", DescribeLifetimes(line.churn)},
            {"stack", StackOf(explanation.CallsOf(line.finding))}};
  };
  Json table = TableOf(busy.lines, "quieter line", row_of, [&](auto others) {
    Traffic sum;
    for (const BusyLine& line : others)
      sum.calls.value += line.counted.calls.value;
    return FormatCalls(busy, sum);
  });
  table["caveat"] = absl::StrCat(SayUnseenLines(busy), " ",
                                 SayEndedWorkers(explanation.capture));
  table["summary"] = absl::StrCat(
      HeadBusyLines(explanation.capture, busy),
      busy.lines.empty() ? absl::StrCat(": ", SayNoCalls(explanation.capture))
                         : "",
      ".");
  return table;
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

Json ChangesTable(const Comparison& comparison) {
  const ComparisonAnswer answer(comparison);
  Json rows = Json::array();
  for (const ChangedLine& line : comparison.lines) {
    if (rows.size() == kMostSites) break;
    rows.push_back({{"site", Describe(comparison, line, kWidth)},
                    {"change", FormatChange(line.difference.bytes())},
                    {"error", FormatErrorOf(line.difference)},
                    {"grew", line.difference.bytes() > 0},
                    {"before", FormatBytes(line.difference.before)},
                    {"after", FormatBytes(line.difference.after)},
                    {"stack", StackOf(line.calls())}});
  }
  const ChangedLine* foremost = comparison.Foremost();
  return {
      {"answer", answer.headline},
      {"grows",
       (foremost != nullptr ? foremost->difference : comparison.total).bytes() >
           (foremost != nullptr ? 0 : comparison.total.error())},
      {"sentences",
       Json::array({answer.rss, answer.sides[kBase], answer.sides[kNew]})},
      {"notes", answer.notes},
      {"rows", rows},
      {"note", DescribeRest(comparison, rows.size())}};
}

std::string DatePage(const Capture& capture, int64_t time_nanos) {
  const absl::Time now = absl::FromUnixNanos(time_nanos);
  // The name of a zone may mean another one elsewhere.
  const absl::TimeZone zone = absl::LocalTimeZone();
  const std::string written = absl::StrCat(
      FormatDate(time_nanos),
      zone.At(now).offset != 0 ? absl::FormatTime(" (UTC%Ez)", now, zone) : "",
      ".");
  if (capture.root().live) return "As it was at " + written;
  const std::optional<int64_t> date = capture.DateNanos();
  return absl::StrCat(
      !date ? "The profile has no date"
            : (capture.profile ? "From a profile of " : "Last seen at ") +
                  FormatDate(*date),
      ". Written at ", written);
}

}  // namespace

Json PageData(const Explanation& explanation, const PageOptions& options) {
  const Capture& capture = explanation.capture;
  const Answer answer(explanation, options.target);
  const std::vector<const Finding*> findings = Notable(explanation);
  const Comparison* comparison = options.comparison;
  return {
      {"subject", NameSubject(capture)},
      {"date", DatePage(capture, options.time_nanos)},
      {"version", kVersion},
      {"changes", comparison != nullptr ? ChangesTable(*comparison) : Json()},
      {"answer", answer.headline},
      {"growth", answer.growth},
      {"grows", explanation.verdict() == Verdict::kGrowing},
      {"advice", answer.advice},
      {"notes", answer.notes},
      {"timeline", TimelineOf(explanation, findings)},
      {"resident", capture.accounts.has_value()},
      {"parts", capture.profile ? Json::array() : Parts(explanation)},
      {"sites", SitesTable(explanation, findings)},
      {"holders", HoldersTable(explanation)},
      {"churn", ChurnTable(explanation)},
      {"flame",
       comparison != nullptr ? FlameOf(*comparison) : FlameOf(explanation)}};
}

std::string FormatPage(const Json& data) {
  const std::string text = data.dump(-1, ' ', /*ensure_ascii=*/false,
                                     Json::error_handler_t::replace);
  // With no <, no name can end the element that holds it.
  const std::string inert = absl::StrReplaceAll(text, {{"<", "\\u003c"}});
  return absl::StrReplaceAll(AbslView(kPageHtml),
                             {{"@STYLE@", AbslView(kPageStyle)},
                              {"@D3@", AbslView(kD3)},
                              {"@DATA@", inert},
                              {"@SCRIPT@", AbslView(kPageScript)}});
}

}  // namespace heapsift::cli
