#include "cli/analysis/notes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cli/analysis/growth_facts.h"
#include "cli/analysis/missing_frames.h"
#include "cli/analysis/post_mortem.h"
#include "cli/analysis/ruby.h"
#include "cli/analysis/runtimes.h"

namespace heapsift::cli {
namespace {

using enum FactId;

double Number(uint64_t value) { return static_cast<double>(value); }

void Append(Facts more, Facts& facts) {
  std::ranges::move(more, std::back_inserter(facts));
}

// Asks `rule` of each process that has a record of its own. A fact that is true
// of several comes once, with the sum of its counts and the most of its other
// numbers.
Facts OfEachProcess(const Capture& capture,
                    absl::FunctionRef<void(const Process&, Facts&)> rule) {
  Facts facts;
  size_t recorded = 0;
  for (const Process& process : capture.processes) {
    if (!process.has_ledger() && !capture.profile) continue;
    ++recorded;
    Facts own;
    rule(process, own);
    for (Fact& fact : own) {
      const auto earlier = std::ranges::find(facts, fact.id, &Fact::id);
      if (earlier == facts.end()) {
        fact.pids = {process.pid};
        facts.push_back(std::move(fact));
        continue;
      }
      earlier->pids.push_back(process.pid);
      for (auto& [name, value] : earlier->values) {
        auto& number = std::get<double>(value);
        const double other = std::get<double>(fact.values.at(name));
        number = name == "count" ? number + other : std::max(number, other);
      }
    }
  }
  for (Fact& fact : facts) {
    if (fact.pids.size() == recorded) fact.pids.clear();
  }
  return facts;
}

void NoteBypass(const Process& process, Facts& facts) {
  const Bypass bypass = process.header.bypass();
  if (bypass == Bypass::kExecutable) facts.push_back({kOwnAllocator});
  if (bypass == Bypass::kEarlierLibrary) facts.push_back({kEarlierAllocator});
  if (bypass == Bypass::kValgrind) facts.push_back({kUnderValgrind});
}

void NoteUnseen(const Process& process, Facts& facts) {
  const LedgerHeader& header = process.header;
  for (const RuntimeId runtime : kRuntimeIds) {
    if (kRuntimes[runtime].trouble(header.StateOf(runtime)).empty()) continue;
    facts.push_back({kFactsOfRuntimes[runtime].trouble,
                     {{"state", Number(header.reports[runtime].state)}}});
  }
  if (header.runtimes.missed_names != 0)
    facts.push_back({kFactsOfRuntimes[header.FirstRuntimeRead()].names_missed});
  if (header.runtimes.missed_labels != 0) facts.push_back({kLabelsMissed});
  if (header.notices.unhooked_functions != 0)
    facts.push_back({kFunctionsUnhooked});
  if (header.runtimes.uses_dlmopen != 0) facts.push_back({kUsesDlmopen});
  if (header.is_attached())
    facts.push_back(
        {header.is_itself_attached() ? kAttached : kForkedFromAttached});
  // A sample or two may be a race, or a misreading of a busy heap.
  constexpr uint64_t kFewFrees = 2;
  if (process.freed_unseen > Number(kFewFrees * header.settings.interval)) {
    facts.push_back({kFreedUnseen, {{"size", process.freed_unseen}}});
  } else if (header.attachment.unseen_frees > kFewFrees &&
             process.survey == nullptr) {
    facts.push_back({kMayBeFreedUnseen});
  }
}

void NoteSampling(const Process& process, Facts& facts) {
  const LedgerHeader& header = process.header;
  if (header.bypass() != Bypass::kNone) return;
  if (process.is_paused() || header.settings.paused_nanos != 0 ||
      header.settings.paused_since_monotonic != 0)
    facts.push_back({kPaused});
  if (header.settings.is_widened())
    facts.push_back({kCoarserSamples,
                     {{"interval", Number(header.settings.widened_interval)}}});
  if (header.missing_bytes != 0) facts.push_back({kLedgerFull});
  if (!process.has_ledger()) return;
  if (!header.host.records_regions) {
    facts.push_back({kMappingsUnrecorded});
  } else if (header.host.missed_regions != 0) {
    facts.push_back(
        {kMappingsMissed, {{"count", Number(header.host.missed_regions)}}});
  }
}

void NotePeak(const Explanation& explanation, Facts& facts) {
  const Capture& capture = explanation.capture;
  const HeapTotals& totals = capture.root().header.totals;
  const bool is_alone = capture.processes.size() == 1;
  const double after = capture.SecondsAfterStart(totals.peak_monotonic_nanos);
  const double rss = Number(capture.root().header.kernel.resident_at_heap_peak);
  if (explanation.shows_peak()) {
    if (is_alone)
      facts.push_back(
          Fact{kPeakTime, {{"after", after}}}.AddIf(rss != 0, "rss", rss));
    double left = 0;
    for (const Row& row : explanation.rows)
      left += row.is_malloc() ? static_cast<double>(row.site->live.bytes) : 0;
    facts.push_back({kEndedBelowPeak, {{"left", left}}});
  } else if (is_alone && explanation.query.labels.empty() &&
             Number(totals.peak_bytes) >
                 1.5 * (explanation.RequestedIn(kMallocInUse) +
                        Number(capture.root().header.attachment.anonymous)) +
                     0x1p23) {
    facts.push_back(Fact{kOnceLarger, {{"peak", Number(totals.peak_bytes)}}}
                        .AddIf(totals.peak_monotonic_nanos != 0, "after", after)
                        .AddIf(rss != 0, "rss", rss));
  }
}

// PHP, for one, keeps its heap in mappings, and gives them back on the way out.
void NoteUnmapped(const Explanation& explanation, Facts& facts) {
  if (explanation.capture.root().live || !explanation.capture.HasCleanedUp())
    return;
  const double heap = explanation.RequestedIn(kMallocInUse);
  const Finding* most = nullptr;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMapping) continue;
    double left = heap;
    for (const Row& row : finding.rows)
      left += static_cast<double>(row.held.bytes);
    if (PeakIsTheStory(finding.allocated, left) &&
        (most == nullptr || finding.allocated > most->allocated))
      most = &finding;
  }
  if (most == nullptr) return;
  facts.push_back(
      {kUnmappedBeforeEnd,
       {{"site", &most->lead.call()}, {"mapped", most->allocated}}});
}

// The count is a least one, since only sampled calls are looked at.
void NoteFailures(const Capture& capture, Facts& facts) {
  uint64_t count = 0;
  const Process* last = nullptr;
  for (const Process& process : capture.processes) {
    const v2::Notices& notices = process.header.notices;
    count += notices.failed_allocations;
    if (notices.failed_allocations != 0 &&
        (last == nullptr ||
         notices.last_failure_monotonic_nanos >=
             last->header.notices.last_failure_monotonic_nanos))
      last = &process;
  }
  if (last == nullptr) return;
  const v2::Notices& notices = last->header.notices;
  Fact fact = {count == 1 ? kFailedAllocation : kFailedAllocations,
               {{"count", Number(count)},
                {"size", Number(notices.last_failure_size)},
                {"after", capture.SecondsAfterStart(
                              notices.last_failure_monotonic_nanos)}}};
  if (last->failure_stack)
    fact.values["site"] =
        &FindLead(capture.stacks.CallsOf(*last->failure_stack)).call();
  facts.push_back(std::move(fact));
}

void NoteResidence(const Explanation& explanation, Facts& facts) {
  const Capture& capture = explanation.capture;
  if (!capture.accounts) return;
  const Accounts& accounts = *capture.accounts;
  double untouched = 0;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMalloc) continue;
    untouched += finding.requested - finding.cost();
    // A parent that has died has no pages, whatever it touched.
    for (const Row& row : finding.rows)
      untouched -= row.process->live ? 0 : static_cast<double>(row.held.bytes);
  }
  if (untouched > std::max(accounts.total() / 10, 0x1p23)) {
    facts.push_back({accounts.swapped != 0 ? kUntouchedOrSwapped : kUntouched,
                     {{"requested", explanation.RequestedIn(kMallocInUse)},
                      {"absent", untouched}}});
  }
  if (accounts.undivided > kNotableShare * accounts.total())
    facts.push_back({kUndivided, {{"size", accounts.undivided}}});
  if (accounts.swapped > accounts.total() / 100)
    facts.push_back({kSwap, {{"size", accounts.swapped}}});
  if (accounts.in_huge_pages > kNotableShare * accounts.total())
    facts.push_back(
        {kHugePages,
         {{"size", accounts.in_huge_pages}, {"mode", capture.huge_page_mode}}});
  if (accounts.in_hugetlb != 0)
    facts.push_back({kHugetlb, {{"size", accounts.in_hugetlb}}});
}

void NoteRuby(const Explanation& explanation, Facts& facts) {
  const double least = kNotableShare * (explanation.WeightOf(kMallocInUse) +
                                        explanation.WeightOf(kMappings));
  std::map<RubyMemory, double> bytes;
  std::set<RubyMemory> growing;
  for (const Finding& finding : explanation.findings) {
    if (finding.ruby_memory == RubyMemory::kPages &&
        !finding.lead.call().is_script())
      continue;
    bytes[finding.ruby_memory] += finding.cost();
    if (finding.is_growing()) growing.insert(finding.ruby_memory);
  }
  const auto matters = [&](RubyMemory kind) {
    return bytes[kind] > least || growing.contains(kind);
  };
  if (matters(RubyMemory::kUnread))
    facts.push_back({kRubyLinesUnread, {{"size", bytes[RubyMemory::kUnread]}}});
  if (matters(RubyMemory::kEvacuated)) facts.push_back({kRubyTransientHeap});
  if (matters(RubyMemory::kPages)) facts.push_back({kRubyPages});
  const Capture& capture = explanation.capture;
  const RuntimeState state = capture.root().header.StateOf(kRubyId);
  if (capture.profile && (AreFramesRead(state) || state == RuntimeState::kOff))
    facts.push_back({kRubyPagesLeftOut});
}

void NoteCgroup(const CgroupUse& cgroup, Facts& facts) {
  if (!cgroup.limit && cgroup.oom_kills == 0) return;
  facts.push_back(
      Fact{kCgroup, {{"usage", Number(cgroup.usage)}}}
          .AddIf(cgroup.limit.has_value(), "limit",
                 Number(cgroup.limit.value_or(0)))
          .AddIf(cgroup.limit_throttles, "throttles", 1.0)
          .AddIf(cgroup.reclaimable > cgroup.usage / 10, "cache",
                 Number(cgroup.reclaimable))
          .AddIf(cgroup.shared_memory > cgroup.usage / 10, "shared",
                 Number(cgroup.shared_memory))
          .AddIf(cgroup.oom_kills != 0, "kills", Number(cgroup.oom_kills)));
}

void NoteMissingLedgers(const Capture& capture, Facts& facts) {
  const size_t lacking =
      std::ranges::count(capture.processes, false, &Process::has_ledger);
  if (capture.lacks_library) {
    facts.push_back({kNotProfiled});
  } else if (lacking == capture.processes.size()) {
    facts.push_back({kNoLedger, {{"causes", capture.causes_of_no_ledger}}});
  } else if (lacking != 0) {
    facts.push_back({kSomeWithoutLedger, {{"count", Number(lacking)}}});
  }
}

}  // namespace

Facts LabelNotesOf(const Capture& capture, const Query& query) {
  Facts facts;
  if (query.labels.empty() && query.by_label.empty()) return facts;
  const LabelShares known =
      DivideByLabels(capture, Select(capture, {.figure = query.figure}));
  const auto unknown_key = [&](const std::string& key) {
    Fact::Shares keys;
    for (const auto& [other, shares] : known) keys[other];
    return Fact{kUnknownLabelKey, {{"key", key}}}.AddIf(!keys.empty(), "keys",
                                                        keys);
  };
  for (const auto& [key, value] : query.labels) {
    if (!known.contains(key)) {
      facts.push_back(unknown_key(key));
    } else if (!known.at(key).contains(value)) {
      facts.push_back(
          {kUnknownLabelValue,
           {{"key", key}, {"value", value}, {"shares", known.at(key)}}});
    } else {
      facts.push_back(Fact{kFiltered, {{"key", key}, {"value", value}}}.AddIf(
          capture.accounts.has_value(), "has_parts", 1.0));
    }
  }
  if (query.by_label.empty()) return facts;
  LabelShares chosen = DivideByLabels(capture, Select(capture, query));
  facts.push_back(
      chosen.contains(query.by_label)
          ? Fact{kDivided,
                 {{"key", query.by_label}, {"shares", chosen[query.by_label]}}}
          : unknown_key(query.by_label));
  return facts;
}

Facts LossesOf(const Capture& capture) {
  Facts facts = OfEachProcess(capture, NoteUnseen);
  Append(OfEachProcess(capture, NoteSampling), facts);
  const Snapshot& records = capture.stacks.records;
  if (capture.profile && capture.root().header.missing_bytes == 0 &&
      std::ranges::count(records.stacks, StackEnd::kOverflow,
                         &Snapshot::Stack::end) != 0)
    facts.push_back({kStacksMerged});
  if (std::ranges::binary_search(capture.stacks.names->frames(),
                                 kGeneratedFrame) &&
      capture.profile && capture.profile->is_ours)
    facts.push_back({kGeneratedFramesMerged});
  return facts;
}

Facts CaveatsOf(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  Facts facts = capture.obstacles;
  if (capture.is_difference()) facts.push_back({kDifference});
  if (capture.profile && !capture.profile->has_in_use)
    facts.push_back({kOnlyAllocated});
  Append(LabelNotesOf(capture, explanation.query), facts);
  Append(OfEachProcess(capture, NoteBypass), facts);
  if (std::optional<Fact> gap = GapInStacks(explanation))
    facts.push_back(*std::move(gap));
  NoteUnreadScripts(explanation, facts);
  NoteRuby(explanation, facts);
  Append(
      capture.profile ? LossesOf(capture) : OfEachProcess(capture, NoteUnseen),
      facts);
  return facts;
}

Facts CaveatsOfCounts(const Explanation& explanation) {
  Facts facts = CaveatsOf(explanation);
  for (Fact& loss : LossesOf(explanation.capture)) {
    if (loss.id != kMappingsMissed && loss.id != kMappingsUnrecorded &&
        std::ranges::count(facts, loss.id, &Fact::id) == 0)
      facts.push_back(std::move(loss));
  }
  return facts;
}

Facts NotesOf(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  Facts facts = CaveatsOf(explanation);
  if (capture.profile) {
    facts.push_back({kProfileHasNoAges});
    return facts;
  }
  Append(PostMortemOf(explanation), facts);
  NotePeak(explanation, facts);
  if (std::optional<Fact> fact = UnsettledOf(explanation))
    facts.push_back(*std::move(fact));
  NoteUnmapped(explanation, facts);
  NoteFailures(capture, facts);
  NoteResidence(explanation, facts);
  if (capture.cgroup) NoteCgroup(*capture.cgroup, facts);
  NoteMissingLedgers(capture, facts);
  Append(OfEachProcess(capture, NoteSampling), facts);
  return facts;
}

}  // namespace heapsift::cli
