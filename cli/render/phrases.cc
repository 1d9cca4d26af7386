#include "cli/render/phrases.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

std::vector<std::pair<std::string, double>> LargestFirst(
    const std::map<std::string, double>& by_value) {
  std::vector<std::pair<std::string, double>> values(by_value.begin(),
                                                     by_value.end());
  std::ranges::stable_sort(values, std::greater(),
                           [](const auto& value) { return value.second; });
  return values;
}

std::string Via(const Lead& lead) {
  return lead.via != nullptr ? " via " + Shown(*lead.via) : "";
}

}  // namespace

std::string Shown(const Call& call) {
  constexpr size_t kLongestName = 100;
  return Shorten(call.function, kLongestName);
}

std::string WithLine(const Call& call) {
  if (call.line == 0 || call.file.empty()) return Shown(call);
  absl::string_view file = call.file.substr(call.file.rfind('/') + 1);
  // Ruby has such paths as <internal:/lib/kernel_require.rb>.
  if (call.file.front() == '<' && file.size() < call.file.size() &&
      file.size() > 1 && file.back() == '>')
    file.remove_suffix(1);
  return absl::StrCat(Shown(call), " (", file, ":", call.line, ")");
}

std::string DescribeLead(const Lead& lead) {
  return WithLine(lead.call()) + Via(lead);
}

std::string DescribeCallers(const Lead& lead) {
  return absl::StrJoin(
      lead.path.begin() + 1, lead.path.end(), " <- ",
      [](std::string* out, const Call* call) { *out += Shown(*call); });
}

std::string Describe(const Lead& lead, size_t width) {
  std::string text = WithLine(lead.call());
  const auto append = [&](const std::string& more) {
    const bool fits = text.size() + more.size() <= width;
    if (fits) text += more;
    return fits;
  };
  append(Via(lead));
  for (size_t i = 1; i < lead.path.size(); ++i) {
    if (!append(" <- " + Shown(*lead.path[i]))) break;
  }
  return text;
}

std::string Describe(const Finding& finding, size_t width) {
  const std::string label = finding.label.empty() ? "" : finding.label + ": ";
  Lead lead = finding.lead;
  if (finding.has_many_callers) lead.path.resize(1);
  return label + Describe(lead, width - std::min(width, label.size()));
}

std::string DescribeCount(const Capture& capture, const Finding& finding) {
  if (capture.profile && !capture.profile->has_counts) return "";
  if (finding.kind == SiteKind::kMalloc)
    return FormatCount(finding.count, "block");
  return FormatCount(finding.count,
                     finding.kind == SiteKind::kThread ? "thread" : "mapping");
}

std::string NameVerdict(const Explanation& explanation,
                        const Finding& finding) {
  if (explanation.capture.profile) return "";
  if (finding.hindrance == Finding::kPaused) return "paused";
  if (finding.hindrance == Finding::kLacksSamples)
    return explanation.shows_peak() ? "at the peak" : "cannot tell";
  if (finding.hindrance == Finding::kMayReplace)
    return "rising, but may replace older blocks";
  if (finding.is_growing()) return "growing";
  if (finding.is_steady()) return "steady";
  if (finding.trend.past) return "stopped growing";
  if (finding.HasTooFewSamples()) return "too few samples";
  if (finding.trend.doubt == Trend::kTooYoung) return "too early to tell";
  return finding.trend.doubt == Trend::kUneven ? "uneven" : "cannot tell";
}

std::string SayVerdict(const Explanation& explanation) {
  const Growth& growth = explanation.growth;
  const bool live = explanation.capture.root().live;
  const std::string is = live ? "is " : "was ";
  const Trend& kernel = growth.of_kernel();
  if (kernel.is_growing())
    return absl::StrCat(is, "growing by ",
                        growth.is_partly_unrecorded() ? "more than " : "",
                        FormatBytes(kernel.bytes_per_second), "/s");
  switch (explanation.verdict()) {
    case Verdict::kGrowing:
      return absl::StrCat(
          is, "growing in ",
          growth.heap.is_growing() ? "its heap" : "some of its sites",
          growth.rss.is_steady() ? ", though not measurably in RSS" : "");
    case Verdict::kSteady:
      return is +
             (explanation.MayCopyPages()
                  ? "steady in RSS, where copies of shared pages do not show"
                  : "steady");
    case Verdict::kUnknown:
      break;
  }
  if (growth.rss.past)
    return live ? "has stopped growing for now" : "had stopped growing";
  return live ? "may or may not be growing"
              : "may or may not have been growing";
}

std::string JoinDetails(std::vector<std::string> details) {
  std::erase(details, "");
  return absl::StrJoin(details, "; ");
}

std::string FormatSize(const Capture& capture, double bytes) {
  return (capture.is_difference() && bytes > 0 ? "+" : "") + FormatBytes(bytes);
}

std::string FormatError(double share) {
  return absl::StrFormat("%.0f%%", std::max(100 * share, 1.0));
}

std::string NameSubject(const Capture& capture) {
  const Process& root = capture.root();
  if (root.pid == 0) return root.program;
  const auto descendants = static_cast<double>(capture.Descendants().size());
  return absl::StrCat(
      root.program, " (pid ", root.pid, ")",
      descendants > 0 ? " with " + FormatCount(descendants, "descendant") : "");
}

const char* NameStart(const Capture& capture) {
  const LedgerHeader& header = capture.first_recorded().header;
  return header.is_itself_attached() ? "attach" : "start";
}

std::string FormatDate(int64_t unix_nanos) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S %Z",
                          absl::FromUnixNanos(unix_nanos),
                          absl::LocalTimeZone());
}

std::string DateMoment(const Capture& capture, double seconds_after_start) {
  const absl::Time moment =
      absl::FromUnixNanos(capture.first_recorded().header.process.start_nanos) +
      absl::Seconds(seconds_after_start);
  return absl::StrCat(FormatDate(absl::ToUnixNanos(moment)), ", ",
                      FormatSeconds(seconds_after_start), " after the ",
                      NameStart(capture));
}

std::string DescribeShares(const std::string& key, const Fact::Shares& shares,
                           size_t width) {
  const auto values = LargestFirst(shares);
  std::string text = "by " + key + ":";
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string next = absl::StrCat(i == 0 ? " " : ", ", values[i].first,
                                          " ", FormatBytes(values[i].second));
    if (i > 0 && text.size() + next.size() + sizeof " and 9 more" > width)
      return absl::StrCat(text, " and ", values.size() - i, " more");
    text += next;
  }
  return text;
}

std::string DescribeDivision(const LabelShares& shares, size_t width) {
  std::string chosen;
  for (const auto& [key, by_value] : shares) {
    const auto values = LargestFirst(by_value);
    // A key of the program's own says more than the thread.
    if (values.size() > 1 && values[1].second > values[0].second / 50 &&
        (chosen.empty() || chosen == "thread"))
      chosen = key;
  }
  return chosen.empty() ? "" : DescribeShares(chosen, shares.at(chosen), width);
}

}  // namespace heapsift::cli
