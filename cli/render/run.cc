#include "cli/render/run.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/analysis/explanation.h"
#include "cli/analysis/notes.h"
#include "cli/render/churn.h"
#include "cli/render/facts.h"
#include "cli/render/json.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMaxListedFiles = 8;
constexpr size_t kLeadingSites = 5;
constexpr size_t kOtherSites = 3;
constexpr size_t kMostSitesInJson = 20;
constexpr size_t kMostPrintedViolations = 10;
constexpr size_t kMostPrintedCalls = 16;

std::string FormatSites(const std::string& title,
                        const Explanation& explanation, size_t most_sites) {
  const double total = explanation.RequestedIn(kMallocInUse);
  std::string text = absl::StrFormat("  %s: %s\n", title, FormatBytes(total));
  for (const Finding& finding : explanation.findings) {
    if (finding.requested == 0 || most_sites-- == 0) break;
    absl::StrAppendFormat(
        &text, "  %10s %5.1f%%  %s; %s\n", FormatBytes(finding.requested),
        100 * finding.requested / total, DescribeLead(finding.lead),
        DescribeCount(explanation.capture, finding));
    if (const std::string callers = DescribeCallers(finding.lead);
        !callers.empty())
      absl::StrAppendFormat(&text, "%23s<- %s\n", "", callers);
  }
  return text;
}

std::string FormatBusiest(const Explanation& explanation) {
  const BusyLines busy(explanation, Ranking::kByCalls);
  if (busy.lines.empty()) return "";
  if (busy.MayMissBusiest())
    return absl::StrCat(
        "  Most calls: too few samples to tell, since a line of small blocks "
        "can make ",
        FormatCount(busy.unseen, "call"), " between two\n");
  std::string text = absl::StrCat("  Most calls, of ",
                                  FormatTotal(busy.ranking, busy.total), "\n");
  for (size_t i = 0; i < std::min(busy.lines.size(), kOtherSites); ++i) {
    const BusyLine& line = busy.lines[i];
    if (i > 0 &&
        line.counted.calls.value < kNotableShare * busy.total.calls.value)
      break;
    absl::StrAppendFormat(&text, "%19s  %s\n",
                          FormatShareOf(busy, line.counted),
                          JoinDetails({DescribeLead(line.finding.lead),
                                       FormatTotal(busy.ranking, line.counted),
                                       DescribeLifetimes(line.churn)}));
  }
  return text;
}

std::string FormatPeak(const Capture& peak) {
  const double seconds =
      peak.SecondsAfterStart(peak.root().header.totals.peak_monotonic_nanos);
  return FormatSites(
      "At its peak, " + FormatSeconds(seconds) + " after the start",
      Explanation(peak), kLeadingSites);
}

std::string FormatNotes(const std::vector<std::string>& sentences) {
  std::string text;
  for (const std::string& sentence : sentences)
    absl::StrAppend(&text, "heapsift: note: ", sentence, "\n");
  return text;
}

std::string FormatLast(const RunSummary& run) {
  const std::string& reason = run.profiles.front().name.reason;
  const Explanation in_use(run.last);
  return FormatSites(reason == "recovered" ? "In use when it ended (recovered)"
                                           : "In use at " + PlainText(reason),
                     in_use,
                     run.peak != nullptr ? kOtherSites : kLeadingSites) +
         FormatSites("Allocated in total",
                     Explanation(run.last, {.figure = Figure::kAllocated}),
                     kOtherSites) +
         FormatBusiest(in_use) + FormatNotes(SayEach(CaveatsOf(in_use)));
}

std::string FormatFiles(std::span<const ProfileDigest> profiles) {
  if (profiles.size() == 1) {
    return absl::StrCat("heapsift: wrote ", PlainText(profiles[0].path), "\n");
  }
  std::string text =
      absl::StrFormat("heapsift: wrote %d profiles:\n  %10s  %10s\n",
                      profiles.size(), "in use", "allocated");
  const size_t listed = std::min(profiles.size(), kMaxListedFiles);
  for (size_t i = 0; i < listed; ++i) {
    absl::StrAppendFormat(
        &text, "  %10s  %10s  %s\n", FormatBytes(profiles[i].in_use),
        FormatBytes(profiles[i].allocated), PlainText(profiles[i].path));
  }
  if (listed < profiles.size()) {
    absl::StrAppendFormat(&text, "  and %d more in the same directory\n",
                          profiles.size() - listed);
  }
  return text;
}

struct GateWords {
  const char* key;  // In JSON.
  const char* verb;
  const char* object;
};
// By GateKind.
constexpr std::array<GateWords, kGateKinds> kGateWords = {
    {{"leak", "leaked", ""},
     {"in_use", "ended with", " in use"},
     {"peak", "peaked at", " of heap"}}};

std::string FormatViolation(const Violation& violation) {
  const auto limit = static_cast<double>(violation.limit);
  const auto format = [&](double bytes) {
    return FormatBytes(violation.bytes) != FormatBytes(limit)
               ? FormatBytes(bytes)
               : FormatCount(bytes, "byte");
  };
  const GateWords& words = kGateWords.at(static_cast<size_t>(violation.kind));
  std::string text = absl::StrFormat(
      "heapsift: FAILED: %s (pid %d) %s %s%s, which is over the limit of %s",
      violation.program, violation.pid, words.verb, format(violation.bytes),
      words.object, format(limit));
  if (violation.peak_resident != 0) {
    absl::StrAppend(&text, ". Its RSS peaked at ",
                    FormatBytes(violation.peak_resident),
                    violation.peak_resident < violation.bytes / 2
                        ? ", since most of that heap was never touched"
                        : "");
  }
  text += "\n";
  for (const Violation::Culprit& site : violation.sites) {
    absl::StrAppend(&text, "  ", FormatBytes(site.bytes), " in ",
                    FormatCount(site.blocks, "block"),
                    site.is_indirect ? ", lost with other blocks," : "",
                    " from\n");
    for (size_t i = 0; i < std::min(site.stack.size(), kMostPrintedCalls);
         ++i) {
      const Violation::Caller& call = site.stack[i];
      absl::StrAppend(&text, "    ",
                      WithLine({.function = call.function,
                                .file = call.file,
                                .line = call.line}),
                      call.line == 0 && !call.function.starts_with(call.module)
                          ? " (" + call.module + ")"
                          : "",
                      "\n");
      if (call.function == "main") break;
    }
  }
  if (violation.more_sites != 0) {
    absl::StrAppend(
        &text, "  and ",
        FormatCount(static_cast<double>(violation.more_sites), "more site"),
        "\n");
  }
  return text;
}

// Many processes may have the same to say.
std::vector<std::string> NotesOf(const GateResult& gate) {
  std::vector<std::string> notes;
  for (const Facts* facts : {&gate.notes, &gate.gaps}) {
    for (std::string& note : SayEach(*facts)) {
      if (std::ranges::count(notes, note) == 0)
        notes.push_back(std::move(note));
    }
  }
  return notes;
}

Json ViolationJson(const Violation& violation) {
  Json sites = Json::array();
  for (const Violation::Culprit& site : violation.sites) {
    Json frames = Json::array();
    for (const Violation::Caller& call : site.stack)
      frames.push_back({{"function", call.function},
                        {"file", call.file},
                        {"line", call.line}});
    sites.push_back({{"bytes", Whole(site.bytes)},
                     {"count", Whole(site.blocks)},
                     {"indirect", site.is_indirect},
                     {"frames", frames}});
  }
  return {{"program", violation.program},
          {"pid", violation.pid},
          {"kind", kGateWords.at(static_cast<size_t>(violation.kind)).key},
          {"bytes", Whole(violation.bytes)},
          {"indirect_bytes", Whole(violation.indirect_bytes)},
          {"peak_rss",
           If(violation.peak_resident != 0, Whole(violation.peak_resident))},
          {"limit", violation.limit},
          {"sites", sites}};
}

Json GateJson(const GateResult& gate) {
  Json violations = Json::array();
  for (const Violation& violation : gate.violations)
    violations.push_back(ViolationJson(violation));
  return {{"passed", gate.gaps.empty() && gate.violations.empty()},
          {"violations", violations},
          {"notes", NotesOf(gate)}};
}

Json SitesJson(const Explanation& explanation) {
  Json sites = Json::array();
  for (const Finding& finding : explanation.findings) {
    if (finding.requested > 0 && sites.size() < kMostSitesInJson)
      sites.push_back(SiteJson(explanation, finding));
  }
  return sites;
}

}  // namespace

std::string FormatSummary(const RunSummary& run, const std::string& pprof) {
  const ProfileDigest& last = run.profiles.front();
  const ProfileDigest& opened = run.peak != nullptr ? *run.peak_file : last;
  // pprof's default view would be empty for a program that freed everything.
  const char* view =
      opened.in_use > 0 ? "-top" : "-top -sample_index=alloc_space";
  const char* which = run.profiles.size() == 1 ? "it" : "the first";
  return absl::StrCat(
      absl::StrFormat("heapsift: top allocation sites of %s (pid %d)\n",
                      PlainText(last.name.program), last.name.pid),
      run.peak != nullptr ? FormatPeak(*run.peak) : "", FormatLast(run),
      FormatFiles(run.profiles),
      absl::StrFormat("heapsift: to open %s:\n  %s %s %s\n",
                      run.peak != nullptr ? "the peak" : which,
                      ShellQuote(pprof), view, ShellQuote(opened.path)));
}

std::string FormatGateResult(const GateResult& result) {
  std::string text = FormatNotes(NotesOf(result));
  const size_t printed =
      std::min(result.violations.size(), kMostPrintedViolations);
  for (size_t i = 0; i < printed; ++i)
    text += FormatViolation(result.violations[i]);
  if (printed < result.violations.size()) {
    absl::StrAppend(&text,
                    "heapsift: FAILED: ", result.violations.size() - printed,
                    " more, which --json lists\n");
  }
  return text;
}

std::string RunAsJson(RunEnding ending, std::span<const ProfileDigest> profiles,
                      const Capture* last, const GateResult* gate) {
  Json files = Json::array();
  for (const ProfileDigest& profile : profiles) {
    files.push_back({{"program", profile.name.program},
                     {"pid", profile.name.pid},
                     {"reason", profile.name.reason},
                     {"path", profile.path},
                     {"in_use", Whole(profile.in_use)},
                     {"allocated", Whole(profile.allocated)}});
  }
  Json json = {{"status", ending.status},
               {"command_status", ending.command_status},
               {"signal", If(ending.signal != 0, ending.signal)},
               {"gate", gate != nullptr ? GateJson(*gate) : Json()},
               {"profiles", files},
               {"sites", Json::array()},
               {"most_calls", Json::array()}};
  if (last != nullptr) {
    const Explanation explanation(*last);
    json["sites"] = SitesJson(explanation);
    json["most_calls"] =
        BusyLinesJson(explanation, BusyLines(explanation, Ranking::kByCalls),
                      kMostSitesInJson);
  }
  return Print(json);
}

}  // namespace heapsift::cli
