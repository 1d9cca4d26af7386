#include "cli/render/why.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/holders.h"
#include "cli/render/answer.h"
#include "cli/render/holders.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kFewestRows = 3;
constexpr size_t kMostRowsInPart = 6;
constexpr size_t kRowIndent = 15;

// A line under a part.
struct Entry {
  Part part;
  double priority;
  std::string text;
};

std::string FormatEntry(const std::string& size, const std::string& text) {
  return absl::StrFormat("%13s  %s", size, text);
}

std::string DescribeFinding(const Explanation& explanation,
                            const Finding& finding, size_t width) {
  std::string details = DescribeCount(explanation.capture, finding);
  if (finding.unjoined_threads != 0)
    absl::StrAppend(&details, ", ",
                    FormatCount(static_cast<double>(finding.unjoined_threads),
                                "unjoined thread"));
  if (finding.unjoined_threads != 0 &&
      static_cast<double>(finding.unjoined_threads) == finding.count) {
    details = FormatCount(finding.count, "unjoined thread");
  }
  if (finding.kind != SiteKind::kThread &&
      finding.requested > 1.25 * std::abs(finding.cost()) + 0x1p20) {
    absl::StrAppend(
        &details, ", ", FormatBytes(finding.requested),
        finding.kind == SiteKind::kMalloc ? " requested" : " mapped");
  }
  if (finding.requested != 0 &&
      finding.error > std::abs(finding.requested) / 20)
    absl::StrAppendFormat(&details, ", ±%.0f%%",
                          100 * finding.error / std::abs(finding.requested));
  details = JoinDetails({details, NameVerdict(explanation, finding)});
  if (finding.is_growing())
    absl::StrAppend(&details, " ",
                    FormatBytes(finding.TrendOfCost().bytes_per_second), "/s");
  const size_t room = width - std::min(width, kRowIndent + details.size() + 2);
  return JoinDetails({Describe(finding, room), details});
}

// A site leaves no more free memory behind than it has held at one time,
// however often it allocates. So the hint is the one that has shrunk since the
// peak.
void AddHintsOnFreeMemory(const Explanation& explanation, const Page& page,
                          std::vector<Entry>& rows) {
  const double free = explanation.capture.accounts->parts[kAllocatorFree];
  const auto most = std::ranges::max_element(explanation.findings, {},
                                             &Finding::fall_since_peak);
  if (most == explanation.findings.end() || most->fall_since_peak < free / 8)
    return;
  rows.push_back({kAllocatorFree, free / 2,
                  absl::StrCat(std::string(kRowIndent, ' '),
                               "shrank most since the peak: ",
                               Describe(*most, page.width - 45))});
}

// As many on a line as fit.
void AddHolderRows(const HolderShares& holders, double priority,
                   const Page& page, std::vector<Entry>& rows) {
  const std::string indent(kRowIndent + 2, ' ');
  const size_t first = rows.size();
  for (const std::string& part :
       DescribeHolders(holders, page.width - indent.size() - 14)) {
    if (rows.size() > first &&
        rows.back().text.size() + 2 + part.size() <= page.width) {
      absl::StrAppend(&rows.back().text, "; ", part);
      continue;
    }
    for (const std::string& line :
         WrapWords(part, page.width - indent.size(), "  "))
      rows.push_back({kMallocInUse, priority, indent + line});
  }
}

// For the blocks that no site has.
void AddOlderRows(const Explanation& explanation, const Page& page,
                  std::vector<Entry>& rows) {
  const Accounts& accounts = *explanation.capture.accounts;
  const std::optional<double> older = explanation.BytesBeforeAttach();
  const double priority = older.value_or(accounts.parts[kMallocInUse]);
  if (priority < accounts.total() / 100 || !explanation.query.labels.empty())
    return;
  if (older) {
    rows.push_back(
        {kMallocInUse, priority,
         FormatEntry(FormatBytes(*older), "in use since before the attach")});
  }
  const HolderShares holders = HoldersOfHeap(explanation.capture);
  if (older && !holders.empty()) {
    rows.push_back({kMallocInUse, priority,
                    std::string(kRowIndent + 2, ' ') +
                        "of all blocks in use, old and new:"});
  }
  AddHolderRows(holders, priority, page, rows);
}

std::vector<Entry> CandidateRows(const Explanation& explanation,
                                 const Page& page, double total) {
  std::vector<Entry> rows;
  std::array<size_t, kPartCount> counts = {};
  const std::optional<Accounts>& accounts = explanation.capture.accounts;
  std::array<double, kPartCount> in_sites = {};
  for (const Finding& finding : explanation.findings) {
    // What was never touched is worth a line too.
    double priority = std::max(
        std::abs(finding.weight()),
        finding.kind == SiteKind::kMalloc ? finding.requested / 16 : 0);
    if (!accounts) priority *= LikelyResidentShare(finding.part);
    if (finding.is_growing()) priority += total;
    if (priority < total / 100 || priority == 0 ||
        (++counts[finding.part] > kMostRowsInPart && !finding.is_growing()))
      continue;
    // An estimate may exceed a part that was measured.
    const double bytes =
        accounts ? std::min(finding.cost(), accounts->parts[finding.part])
                 : finding.cost();
    rows.push_back(
        {finding.part, priority,
         FormatEntry(FormatSize(explanation.capture, bytes),
                     DescribeFinding(explanation, finding, page.width))});
    const std::string division =
        finding.kind == SiteKind::kMalloc && finding.cost() > total / 5 &&
                explanation.query.by_label.empty()
            ? DescribeDivision(
                  DivideByLabels(explanation.capture, finding.rows),
                  page.width - kRowIndent - 2)
            : "";
    if (!division.empty())
      rows.push_back({finding.part, priority,
                      std::string(kRowIndent + 2, ' ') + division});
    if (finding.is_growing() || finding.cost() > kNotableShare * total)
      AddHolderRows(HoldersOf(finding), priority, page, rows);
    in_sites[finding.part] += finding.cost();
  }
  if (!accounts) return rows;
  AddOlderRows(explanation, page, rows);
  for (const Part part : {kThreadStacks, kFiles, kShared, kUnexplained}) {
    // A mapped file has both a site and a name.
    if (in_sites[part] > accounts->parts[part] * 0.8) continue;
    for (const auto& [name, bytes] : accounts->named[part]) {
      if (std::min(bytes, accounts->parts[part]) < total / 20) continue;
      rows.push_back({part, part == kFiles ? bytes / 4 : bytes,
                      FormatEntry(FormatBytes(bytes), PlainText(name))});
    }
  }
  if (accounts->parts[kAllocatorFree] > total / 5)
    AddHintsOnFreeMemory(explanation, page, rows);
  return rows;
}

// Empty for a part that is not worth a line.
std::string HeadPart(const Explanation& explanation, Part part) {
  const std::optional<Accounts>& accounts = explanation.capture.accounts;
  if (!accounts) {
    const double bytes = explanation.RequestedIn(part);
    if (bytes == 0 && explanation.LargestIn(part) == nullptr) return "";
    const bool is_allocated = explanation.query.figure == Figure::kAllocated;
    return absl::StrFormat(
        "%10s  %s%s", FormatSize(explanation.capture, bytes),
        is_allocated ? "blocks allocated" : kPartNames[part].title,
        part == kMallocInUse ? " (requested)" : " (address space)");
  }
  const double bytes = accounts->parts[part];
  if (bytes < 1024 && part != kUnexplained && part != kMallocInUse) return "";
  std::string head = absl::StrFormat(
      "%10s %3.0f%%  %s", FormatBytes(bytes),
      100 * bytes / std::max(accounts->total(), 1.0), kPartNames[part].title);
  const double error = 2 * std::sqrt(accounts->in_use_variance);
  if (part <= kAllocatorFree && error > bytes / 100 && error > 0x1p16)
    absl::StrAppend(&head, " (±", FormatBytes(error), ")");
  return head;
}

void AddSentences(const Lines& sentences, const Page& page, Lines& lines) {
  if (sentences.empty()) return;
  if (!lines.empty()) lines.emplace_back();
  for (const std::string& text :
       page.wraps ? WrapWords(absl::StrJoin(sentences, " "), page.width)
                  : sentences)
    lines.push_back(text);
}

}  // namespace

std::string LayOut(const Explanation& explanation, const std::string& target,
                   const Page& page) {
  Lines lines;
  const Answer answer(explanation, target);
  Lines opening = {answer.headline, answer.growth};
  std::erase(opening, "");
  AddSentences(opening, page, lines);
  lines.emplace_back();
  Lines ending = {""};
  AddSentences(answer.notes, page, ending);
  Lines advice = answer.advice;
  advice.front().insert(0, "What to do: ");
  AddSentences(advice, page, ending);
  ending.erase(ending.begin());

  const std::vector<Part> parts = explanation.RankedParts();
  const size_t taken = lines.size() + ending.size() +
                       std::ranges::count_if(parts, [&](Part part) {
                         return !HeadPart(explanation, part).empty();
                       });
  const Capture& capture = explanation.capture;
  std::vector<Entry> rows = CandidateRows(
      explanation, page,
      capture.accounts ? capture.accounts->total()
                       : std::abs(explanation.RequestedIn(kMallocInUse)) +
                             explanation.RequestedIn(kMappings));
  std::ranges::stable_sort(rows, std::greater(), &Entry::priority);
  rows.resize(std::min(rows.size(),
                       std::max(page.height, taken + kFewestRows) - taken));
  for (const Part part : parts) {
    const std::string head = HeadPart(explanation, part);
    if (head.empty()) continue;
    lines.push_back(head);
    for (const Entry& row : rows) {
      if (row.part == part) lines.push_back(row.text);
    }
  }
  if (lines.back().empty()) lines.pop_back();
  lines.insert(lines.end(), ending.begin(), ending.end());
  return absl::StrJoin(lines, "\n") + "\n";
}

}  // namespace heapsift::cli
