#include "cli/analysis/comparison_facts.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "cli/analysis/notes.h"

namespace heapsift::cli {
namespace {

std::optional<double> RssOf(const Explanation& side) {
  const Capture& capture = side.capture;
  const auto known = [](uint64_t bytes) {
    return bytes != 0 ? std::optional(static_cast<double>(bytes))
                      : std::nullopt;
  };
  if (capture.profile) return known(capture.profile->moment.resident_bytes);
  if (capture.root().live) return capture.ResidentBytes();
  if (capture.processes.size() > 1) return std::nullopt;
  return side.shows_peak()
             ? known(capture.root().header.kernel.resident_at_heap_peak)
             : side.LastSeenRss();
}

// Whether it was taken of one process, and the other side has several.
bool HasOneProcessOfService(const Comparison& comparison, Era era) {
  const Capture& capture = comparison.SideOf(era).capture;
  return !capture.is_tree && !comparison.SideOf(era == kBase ? kNew : kBase)
                                  .capture.Descendants()
                                  .empty();
}

// After an attach, each block that replaces an older one looks like growth.
// Only RSS tells the two apart.
bool MayBeTurnover(const Comparison& comparison) {
  if (!comparison.base.capture.first_recorded().header.is_attached() ||
      !IsOneRun(comparison.base.capture, comparison.next.capture) ||
      !comparison.total.exceeds_noise() || comparison.total.bytes() < 0)
    return false;
  const std::optional<double> before = RssOf(comparison.base);
  const std::optional<double> after = RssOf(comparison.next);
  return !before || !after || *after - *before < comparison.total.bytes() / 2;
}

// Of all that the two hold, the share whose leading call has that fault, and
// the one that holds most.
std::pair<double, const Call*> ShareLedBy(const Comparison& comparison,
                                          bool CommonCalls::Descent::*fault) {
  std::pair<double, const Call*> largest = {0, nullptr};
  double sum = 0;
  for (const auto* lines : {&comparison.lines, &comparison.others}) {
    for (const ChangedLine& line : *lines) {
      if (!(comparison.common.DescentOf(line.lead.call()).*fault)) continue;
      const double bytes = line.difference.before + line.difference.after;
      sum += bytes;
      if (bytes > largest.first) largest = {bytes, &line.lead.call()};
    }
  }
  return {sum / std::max(comparison.total.before + comparison.total.after, 1.0),
          largest.second};
}

}  // namespace

Fact RssChangeOf(const Comparison& comparison) {
  const std::optional<double> before = RssOf(comparison.base);
  const std::optional<double> after = RssOf(comparison.next);
  if (!before || !after || !comparison.next.query.labels.empty())
    return {FactId::kOnlyHeapCompared};
  // Blocks cost somewhat more than their sizes, and RSS has a wander of its
  // own.
  const Difference& heap = comparison.total;
  const double allowance = heap.error() + GainBetweenSamples(comparison) +
                           std::abs(heap.bytes()) / 2 +
                           kNotableShare * std::max(*before, *after);
  return {std::abs(*after - *before - heap.bytes()) > allowance
              ? FactId::kRssDisagrees
              : FactId::kRssChanged,
          {{"before", *before}, {"after", *after}}};
}

Facts NotesOf(const Comparison& comparison) {
  Facts facts;
  const std::optional<int64_t> before = comparison.base.capture.DateNanos();
  const std::optional<int64_t> after = comparison.next.capture.DateNanos();
  // Two that run are read one after the other, and a peak has no date.
  if (before && after && *before > *after && !ShowsPeak(comparison.base) &&
      !ShowsPeak(comparison.next) &&
      !(comparison.base.capture.root().live &&
        comparison.next.capture.root().live))
    facts.push_back({FactId::kBaseIsLater});
  for (const auto& [fault, id] :
       {std::pair(&CommonCalls::Descent::has_lost_line,
                  FactId::kLinesUnmatched),
        std::pair(&CommonCalls::Descent::has_lost_name,
                  FactId::kNamesUnmatched)}) {
    const auto [share, call] = ShareLedBy(comparison, fault);
    if (share > kNotableShare)
      facts.push_back(
          {id,
           {{"module", std::string(call->module.empty() ? call->function
                                                        : call->module)}}});
  }
  if (MayBeTurnover(comparison)) facts.push_back({FactId::kMayBeTurnover});
  const Renaming& renaming = comparison.largest_renaming;
  if (renaming.bytes > kNotableShare * comparison.total.before)
    facts.push_back(
        {FactId::kTakenForRenamed,
         {{"former", renaming.former}, {"site", renaming.present}}});
  return facts;
}

Facts NotesOf(const Comparison& comparison, Era era) {
  const Explanation& side = comparison.SideOf(era);
  Facts facts = CaveatsOfCounts(side);
  std::erase_if(facts,
                [](const Fact& fact) { return fact.id == FactId::kDivided; });
  const auto peak =
      static_cast<double>(side.capture.root().header.totals.peak_bytes);
  if (!ShowsPeak(side) && side.capture.processes.size() == 1 &&
      PeakIsTheStory(peak, side.capture.HeapBytes(&Site::live)))
    facts.push_back({FactId::kPeakNotCompared, {{"peak", peak}}});
  if (HasOneProcessOfService(comparison, era))
    facts.push_back({FactId::kOnlyOneProcess});
  if (side.shows_peak())
    facts.push_back(
        {FactId::kLeftAtEnd, {{"left", side.capture.HeapBytes(&Site::live)}}});
  return facts;
}

bool MayUnderstate(const Comparison& comparison, Era era) {
  using enum FactId;
  if (ShowsPeak(comparison.base) != ShowsPeak(comparison.next) &&
      !ShowsPeak(comparison.SideOf(era)))
    return true;
  if (HasOneProcessOfService(comparison, era)) return true;
  const bool is_one_run =
      IsOneRun(comparison.base.capture, comparison.next.capture);
  return std::ranges::any_of(NotesOf(comparison, era), [&](const Fact& fact) {
    switch (fact.id) {
      case kOwnAllocator:
      case kEarlierAllocator:
      case kUnderValgrind:
      case kPaused:
      case kUnreadLedgers:
      case kUnknownLabelKey:
      case kUnknownLabelValue:
        return true;
      case kAttached:
      case kForkedFromAttached:
        return !is_one_run || (era == kBase && MayBeTurnover(comparison));
      default:
        return false;
    }
  });
}

}  // namespace heapsift::cli
