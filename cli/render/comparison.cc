#include "cli/render/comparison.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/comparison_facts.h"
#include "cli/render/facts.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr std::array kEraNames = {"Base", "New"};

std::string WithError(const std::string& size, const Difference& difference) {
  const std::string error = FormatErrorOf(difference);
  return error.empty() ? size : absl::StrCat(size, " (", error, ")");
}

// "grew by 1.5 MiB (±1.0 MiB)".
std::string SayChange(const Difference& difference) {
  return (difference.bytes() > 0 ? "grew by " : "shrank by ") +
         WithError(FormatBytes(std::abs(difference.bytes())), difference);
}

std::string NameLine(const ChangedLine& line) {
  return WithLine(line.lead.call()) +
         (line.label.empty() ? "" : " for " + line.label);
}

std::string HeadlineOfChange(const Comparison& comparison) {
  const Difference& total = comparison.total;
  const Query& query = comparison.next.query;
  const auto is_attached = [](const Explanation& side) {
    return side.capture.first_recorded().header.is_attached();
  };
  const char* subject =
      query.figure == Figure::kAllocated ? "What was allocated"
      : !query.labels.empty()            ? "The chosen part of the heap"
      : is_attached(comparison.base) && is_attached(comparison.next)
          ? "What is in use from after the attach"
      : ShowsPeak(comparison.base) && ShowsPeak(comparison.next)
          ? "The heap's peak"
          : "The heap";
  const std::string ends = absl::StrCat("from ", FormatBytes(total.before),
                                        " to ", FormatBytes(total.after));
  const ChangedLine* line = comparison.Foremost();
  if (total.exceeds_noise()) {
    const char* way = total.bytes() > 0 ? "rise" : "fall";
    return absl::StrCat(
        subject, " ", SayChange(total), ", ", ends,
        line == nullptr
            ? absl::StrCat(", but no one line's ", way,
                           " is larger than its noise.")
            : absl::StrCat(
                  "; the largest ", way, " is ",
                  WithError(FormatBytes(std::abs(line->difference.bytes())),
                            line->difference),
                  ", at ", NameLine(*line), "."));
  }
  std::string level =
      absl::StrCat(subject, " went ", ends, ", which is within its noise (±",
                   FormatBytes(total.error()), ")");
  if (total.bytes() == 0 && FormatErrorOf(total).empty()) {
    const double unseen = GainBetweenSamples(comparison);
    level = unseen == 0
                ? absl::StrCat(subject, " is the same size, ",
                               FormatBytes(total.after))
                : absl::StrCat(subject, " is ", FormatBytes(total.after),
                               " in both (a change of up to ",
                               FormatBytes(unseen), " can escape the samples)");
  }
  return line == nullptr
             ? level + ", and no line changed by more than its own noise."
             : absl::StrCat(level, ", but ", NameLine(*line), " ",
                            SayChange(line->difference), ".");
}

std::string DescribeSide(const Explanation& side) {
  const Capture& capture = side.capture;
  const Process& root = capture.root();
  std::vector<std::string> parts = {NameSubject(capture)};
  if (!capture.profile)
    parts.emplace_back(root.live      ? "running"
                       : root.is_copy ? "from a copy"
                                      : "last seen");
  const std::optional<int64_t> date = capture.DateNanos();
  parts.push_back(date ? FormatDate(*date) : "with no date");
  if (const std::optional<double> age = capture.AgeSeconds())
    parts.push_back(
        absl::StrCat(FormatSeconds(*age), " after the ", NameStart(capture)));
  if (ShowsPeak(side))
    parts.emplace_back(capture.processes.size() == 1
                           ? "as it had been at its peak"
                           : "with each at its own peak");
  return absl::StrJoin(parts, ", ");
}

Json DifferenceJson(const Difference& difference) {
  return {{"bytes", Whole(difference.bytes())},
          {"error", Whole(difference.error())},
          {"before", Whole(difference.before)},
          {"after", Whole(difference.after)}};
}

Json SideJson(const Explanation& side) {
  const Capture& capture = side.capture;
  const std::optional<int64_t> date = capture.DateNanos();
  const std::optional<double> age = capture.AgeSeconds();
  return {{"program", capture.root().program},
          {"pid", If(capture.root().pid != 0, capture.root().pid)},
          {"time", If(date.has_value(),
                      Tenths(static_cast<double>(date.value_or(0)) / 1e9))},
          {"age_seconds", If(age.has_value(), Tenths(age.value_or(0)))},
          {"at_peak", ShowsPeak(side)}};
}

}  // namespace

ComparisonAnswer::ComparisonAnswer(const Comparison& comparison)
    : headline(HeadlineOfChange(comparison)) {
  const auto tell = [&](const Fact& fact, const std::string& text) {
    return facts.emplace_back(fact.id, text).second;
  };
  const Fact of_rss = RssChangeOf(comparison);
  rss = tell(of_rss, Say(of_rss));
  for (const Fact& fact : NotesOf(comparison))
    notes.push_back(tell(fact, Say(fact)));
  std::array<Facts, 2> of_sides;
  std::array<std::vector<std::string>, 2> said;
  for (const Era era : {kBase, kNew}) {
    sides[era] = absl::StrCat(kEraNames[era], ": ",
                              DescribeSide(comparison.SideOf(era)));
    of_sides[era] = NotesOf(comparison, era);
    said[era] =
        SayEach(of_sides[era], {&comparison.SideOf(era).capture, "TARGET"});
  }
  for (const Era era : {kBase, kNew}) {
    for (size_t i = 0; i < said[era].size(); ++i) {
      const bool is_of_both =
          std::ranges::count(said[1 - era], said[era][i]) != 0;
      if (is_of_both && era == kNew) continue;
      notes.push_back(tell(of_sides[era][i],
                           absl::StrCat(is_of_both ? "Both" : kEraNames[era],
                                        ": ", said[era][i])));
    }
  }
}

std::string FormatChange(double bytes) {
  return (bytes > 0 ? "+" : "") + FormatBytes(bytes);
}

std::string FormatErrorOf(const Difference& difference) {
  const double error = difference.error();
  return error >= 1 && error > std::abs(difference.bytes()) / 1000
             ? "±" + FormatBytes(error)
             : "";
}

std::string Describe(const Comparison& comparison, const ChangedLine& line,
                     size_t width) {
  const CommonCalls::Descent& descent =
      comparison.common.DescentOf(line.lead.call());
  const std::string label = line.label.empty() ? "" : line.label + ": ";
  const std::string place =
      descent.base_line != 0 ? absl::StrCat("; was line ", descent.base_line)
      : descent.is_only_in_base && line.difference.after == 0
          ? "; only in the base"
          : "";
  return absl::StrCat(
      label,
      Describe(line.lead, width - std::min(width, label.size() + place.size())),
      place);
}

std::string DescribeRest(const Comparison& comparison, size_t shown) {
  std::vector<std::string> sentences;
  if (shown < comparison.lines.size()) {
    Difference sum;
    for (size_t i = shown; i < comparison.lines.size(); ++i)
      sum += comparison.lines[i].difference;
    sentences.push_back(absl::StrCat(
        "Left out: ",
        FormatCount(static_cast<double>(comparison.lines.size() - shown),
                    "smaller change"),
        ", of ", FormatChange(sum.bytes()),
        " together. `heapsift diff --json` lists more."));
  }
  const Difference& rest = comparison.rest;
  if (!comparison.lines.empty() && (rest.bytes() != 0 || rest.error() >= 1)) {
    sentences.push_back(absl::StrCat(
        "No other line changed by more than its noise. Together those ",
        rest.exceeds_noise()
            ? SayChange(rest)
            : "come to " + WithError(FormatChange(rest.bytes()), rest),
        "."));
  }
  return absl::StrJoin(sentences, " ");
}

std::string FormatComparison(const Comparison& comparison, const Page& page) {
  constexpr size_t kMostLines = 12;
  const ComparisonAnswer answer(comparison);
  std::vector<std::string> lines;
  const auto say = [&](const std::string& text) {
    if (text.empty()) return;
    std::ranges::copy(WrapWords(text, page.wraps ? page.width : SIZE_MAX),
                      std::back_inserter(lines));
  };
  say(answer.headline);
  say(answer.rss);
  const auto start_of_row =
      [](const std::string& change, const std::string& error,
         const std::string& before, const std::string& after) {
        // The sign of an error takes two bytes.
        return absl::StrFormat("%11s %-*s %10s %10s  ", change,
                               error.empty() ? 11 : 12, error, before, after);
      };
  const std::string heading = start_of_row("change", "", "base", "new");
  const size_t shown = std::min(comparison.lines.size(), kMostLines);
  if (shown != 0) lines.insert(lines.end(), {"", heading + "line"});
  for (const ChangedLine& line : std::span(comparison.lines).first(shown)) {
    const Difference& difference = line.difference;
    lines.push_back(start_of_row(FormatChange(difference.bytes()),
                                 FormatErrorOf(difference),
                                 FormatBytes(difference.before),
                                 FormatBytes(difference.after)) +
                    Describe(comparison, line, page.width - heading.size()));
  }
  say(DescribeRest(comparison, shown));
  lines.emplace_back();
  std::ranges::for_each(answer.sides, say);
  std::ranges::for_each(answer.notes, say);
  return absl::StrJoin(lines, "\n") + "\n";
}

std::string FormatGrowthLimit(const Comparison& comparison,
                              const GrowthLimit& limit) {
  const std::string size = FormatBytes(static_cast<double>(limit.bytes));
  const Difference& total = comparison.total;
  if (limit.result == GrowthLimit::kUnmeasured)
    return ShowsPeak(comparison.base) != ShowsPeak(comparison.next)
               ? "cannot apply --fail-over, since only one of the two is a peak"
               : "cannot apply --fail-over, since some blocks were not "
                 "measured";
  if (limit.result == GrowthLimit::kFailed)
    return absl::StrCat("FAILED: the heap ", SayChange(total),
                        ", which is over the limit of ", size);
  // A pass is no proof that it is under.
  const double most =
      total.bytes() + std::max(total.error(), GainBetweenSamples(comparison));
  return most > static_cast<double>(limit.bytes)
             ? absl::StrCat("note: growth of up to ", FormatBytes(most),
                            " is within the noise, so the limit of ", size,
                            " was not shown to be exceeded or kept. A smaller "
                            "--sample-bytes for both would tell")
             : "";
}

Json ComparisonJson(const Comparison& comparison,
                    const std::optional<GrowthLimit>& limit) {
  constexpr size_t kMostLines = 1000;
  const ComparisonAnswer answer(comparison);
  Json json = {{"answer", answer.headline}};
  json.update(DifferenceJson(comparison.total));
  json["base"] = SideJson(comparison.base);
  json["new"] = SideJson(comparison.next);
  constexpr std::array kResults = {"passed", "failed", "unmeasured"};
  json["gate"] = limit ? Json(kResults.at(limit->result)) : Json();
  Json& facts = json["facts"] = Json::array();
  for (const auto& [id, text] : answer.facts)
    facts.push_back({{"id", NameOf(id)}, {"text", text}});
  Difference rest = comparison.rest;
  Json changes = Json::array();
  for (const ChangedLine& line : comparison.lines) {
    if (changes.size() == kMostLines) {
      rest += line.difference;
      continue;
    }
    Json change = DifferenceJson(line.difference);
    if (!line.label.empty()) change["label"] = line.label;
    const uint32_t base_line =
        comparison.common.DescentOf(line.lead.call()).base_line;
    change["moved_from_line"] = If(base_line != 0, base_line);
    change["lead"] = line.lead.position;
    change["frames"] = FramesJson(line.calls(), line.lead.position);
    changes.push_back(std::move(change));
  }
  json["rest"] = DifferenceJson(rest);
  json["changes"] = std::move(changes);
  return json;
}

}  // namespace heapsift::cli
