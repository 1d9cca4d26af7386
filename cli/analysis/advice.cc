#include "cli/analysis/advice.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "cli/analysis/free_memory_advice.h"
#include "cli/analysis/holders.h"
#include "cli/analysis/library_allocator.h"
#include "cli/analysis/missing_frames.h"
#include "cli/analysis/post_mortem.h"
#include "cli/analysis/runtimes.h"

namespace heapsift::cli {
namespace {

using enum FactId;

// Changing it would make no difference that anyone could see.
bool IsMinor(const Explanation& explanation, const Finding& finding) {
  if (finding.is_growing() || finding.hindrance == Finding::kMayReplace ||
      explanation.capture.is_difference())
    return false;
  return finding.weight() < kNotableShare * explanation.WeightOf(finding.part);
}

Fact OfferAttach(const Capture& capture) {
  const size_t count = capture.processes.size();
  return Fact{kAttach, {{"pid", static_cast<double>(capture.root().pid)}}}
      .AddIf(count > 1, "count", static_cast<double>(count));
}

// The sites that may replace older blocks. If there is one, also any that gain
// a notable share of what RSS does, but are too thin for a verdict.
std::vector<const Finding*> FindRivals(const Explanation& explanation) {
  const double least =
      kNotableShare * explanation.growth.of_kernel().bytes_per_second;
  std::vector<const Finding*> rivals;
  bool has_doubted = false;
  for (const Finding& site : explanation.findings) {
    if (site.part != kMallocInUse) continue;
    const bool is_doubted = site.hindrance == Finding::kMayReplace;
    if (is_doubted || (site.HasTooFewSamples() && site.LikelyGain() > least))
      rivals.push_back(&site);
    has_doubted |= is_doubted;
  }
  if (!has_doubted) rivals.clear();
  return rivals;
}

Facts AdviseOnBlocks(const Explanation& explanation, const Finding* largest) {
  const Capture& capture = explanation.capture;
  if (!capture.profile && !capture.first_recorded().has_ledger())
    return {capture.lacks_library ? OfferAttach(capture) : Fact{kNeedsLedger}};
  const std::optional<Remainder>& rest = explanation.growth.remainder;
  if (const std::vector<const Finding*> rivals = FindRivals(explanation);
      !rivals.empty() && rest &&
      rest->part.value_or(kMallocInUse) == kMallocInUse &&
      (largest == nullptr || !largest->is_growing())) {
    if (rivals.size() > 1) {
      return {Fact{kTellRisingSitesApart,
                   {{"count", static_cast<double>(rivals.size())}}}
                  .AddIf(capture.root().live, "live", 1.0),
              {kDumpStacks}};
    }
    largest = rivals.front();
  }
  if ((largest == nullptr || !largest->is_growing()) &&
      explanation.query.labels.empty() &&
      explanation.BytesBeforeAttach() > explanation.RequestedIn(kMallocInUse))
    return {{kAskLater}};
  if (largest == nullptr) {
    return {{!explanation.query.labels.empty() ? kChooseOtherLabels
             : capture.profile                 ? kNothingInProfile
                                               : kNothingSampled}};
  }
  if (capture.is_difference()) {
    largest = &*std::ranges::max_element(explanation.findings, {},
                                         &Finding::requested);
    if (largest->requested <= 0) return {{kNothingRose}};
  }
  if (largest->ruby_memory == RubyMemory::kEvacuated)
    return {{kRubyTransientHeap}};
  if (largest->ruby_memory == RubyMemory::kReserve)
    return {{kRubyReserve, {{"site", &largest->lead.call()}}}};
  if (const std::optional<FactId> script =
          UnreadScriptOf(explanation, *largest))
    return {{*script}};
  const Fact stacks = {capture.profile            ? kOpenInPprof
                       : explanation.shows_peak() ? kDumpPeakStacks
                                                  : kDumpStacks};
  if (IsMinor(explanation, *largest)) return {{kNoSiteStandsOut}, stacks};
  if (Facts advice = AdviseOnHolders(capture, *largest); !advice.empty()) {
    advice.push_back(stacks);
    return advice;
  }
  if (MayBeRecycled(*largest) && HoldersOf(*largest).empty())
    return {{kAskForHolder}, stacks};
  const bool has_risen =
      largest->is_growing() || (capture.is_difference() &&
                                explanation.query.figure != Figure::kAllocated);
  return {{has_risen ? kLookAtKeepers : kLookAtBlocks,
           {{"site", &largest->lead.call()}}},
          stacks};
}

// Empty unless the mappings may be the heap of a language's runtime.
std::optional<FactId> OnRuntimesHeap(const Explanation& explanation,
                                     const Finding& finding) {
  const KnownRuntime* mapper =
      FindRuntime(explanation.CallsOf(finding).front()->runtime);
  if (mapper == nullptr) return std::nullopt;
  // Otherwise the setting is made already, or would not help.
  const RuntimeState python =
      finding.rows.front().process->header.StateOf(kPythonId);
  if (mapper->runtime == Runtime::kPython && python != RuntimeState::kOff &&
      python != RuntimeState::kFramesOnly)
    return std::nullopt;
  return mapper->on_mappings;
}

Facts AdviseOnMappings(const Explanation& explanation, const Finding* largest) {
  if (largest == nullptr) return {{kDumpMappings}};
  const Call* site = &largest->lead.call();
  if (largest->ruby_memory == RubyMemory::kPages)
    return {Fact{kRubyHeap}.AddIf(
        site->is_script() && !IsMinor(explanation, *largest), "site", site)};
  if (largest->ruby_memory == RubyMemory::kReserve)
    return {{kRubyReserve, {{"site", &largest->lead.call()}}}};
  if (const std::optional<FactId> id = OnRuntimesHeap(explanation, *largest))
    return {{*id, {{"site", site}}}};
  if (const Call* library = LibraryAllocatorOf(explanation, *largest)) {
    Facts advice = {
        {kLibraryAllocator,
         {{"library", std::string(library->module)}, {"site", site}}}};
    if (absl::StartsWith(library->module, "libarrow."))
      advice.push_back({kArrowSystemPool});
    return advice;
  }
  if (IsMinor(explanation, *largest))
    return {{kNoSiteStandsOut}, {kDumpMappings}};
  // A few mappings grow by being filled or resized, and not by being forgotten.
  constexpr double kManyMappings = 4;
  const bool piles_up =
      largest->is_growing() && largest->count >= kManyMappings;
  return {{piles_up ? kUnmap : kLookAtMappings, {{"site", site}}},
          {kDumpMappings}};
}

Facts AdviseOnThreads(const Explanation& explanation) {
  const Finding& worst = *std::ranges::max_element(explanation.findings, {},
                                                   &Finding::unjoined_threads);
  const Finding* named = worst.unjoined_threads != 0
                             ? &worst
                             : explanation.LargestIn(kThreadStacks);
  Fact advice = {explanation.capture.accounts ? kJoinThreads : kJoinIfEnded};
  if (named != nullptr) advice.values["site"] = &named->lead.call();
  return {advice};
}

// By the kernel's last count, for a dead process.
bool WereRunning(const Finding& threads) {
  return static_cast<double>(
             threads.rows.front().process->header.kernel.threads) >
         1 + threads.count / 2;
}

// A few threads may simply be waiting for their join.
bool UnjoinedThreadsMatter(const Explanation& explanation) {
  const Accounts& accounts = *explanation.capture.accounts;
  double held = 0;
  for (const Finding& finding : explanation.findings) {
    if (finding.unjoined_threads == 0) continue;
    const double share =
        static_cast<double>(finding.unjoined_threads) / finding.count;
    if (finding.is_growing() && share > 1.0 / 2) return true;
    held += share * finding.cost();
  }
  // Without access to its memory, only their number is known.
  constexpr uint64_t kManyUnjoined = 16;
  if (held == 0 && accounts.unjoined_threads >= kManyUnjoined)
    held = accounts.parts[kThreadStacks];
  return held > kNotableShare * accounts.total();
}

Facts AdviseOnFiles(const Accounts& accounts) {
  const double files = accounts.parts[kFiles];
  Facts advice;
  double kept = 0;
  const auto note_if_over = [&](double share, FactId id, double size) {
    if (size <= share * files) return;
    advice.push_back({id, {{"size", size}}});
    kept += size;
  };
  note_if_over(1.0 / 2, kWrittenFiles, accounts.written_in_files);
  note_if_over(1.0 / 10, kAllocatorTables, accounts.allocator_tables);
  note_if_over(1.0 / 10, kLockedFiles, accounts.locked_in_files);
  note_if_over(1.0 / 10, kFilesInTmpfs, accounts.tmpfs_in_files);
  if (kept > files / 2) return advice;
  const double locked = accounts.perhaps_locked_in_files;
  advice.push_back(Fact{kFilesAreDropped}.AddIf(locked > kNotableShare * files,
                                                "locked", locked));
  return advice;
}

// By the processes that have most of it.
Facts AdviseOnUnexplained(const Capture& capture) {
  std::map<FactId, double> by_cause = {{kUnexplainedUnseen, 0}};
  for (const Process& process : capture.processes) {
    if (!process.accounts) continue;
    by_cause[!process.has_ledger()          ? kUnexplainedWithoutLedger
             : process.header.is_attached() ? kUnexplainedBeforeAttach
             : !process.header.host.records_regions
                 ? kUnexplainedWithoutMappings
                 : kUnexplainedUnseen] += process.accounts->parts[kUnexplained];
  }
  return {{std::ranges::max_element(by_cause, {}, [](const auto& cause) {
             return cause.second;
           })->first}};
}

// On whatever has the most of the growth, with its part. Empty if that is not
// known, or needs nothing done.
std::optional<std::pair<Part, Facts>> AdviseOnGrowth(
    const Explanation& explanation) {
  const Growth& growth = explanation.growth;
  const std::vector<const Finding*> growing = explanation.Growing();
  const double of_site = growing.empty() ? 0 : growing[0]->CostPerSecond();
  const double spread = growth.spread ? growth.spread->resident_per_second : 0;
  if (growth.remainder && growth.remainder->bytes_per_second >
                              std::max(growth.sites_per_second, spread)) {
    if (MostlyOutsideSites(explanation) > 0) return std::nullopt;
    const std::optional<Part> part = growth.remainder->part;
    if (part && part != kFiles)
      return {
          {*part, AdviseOn(explanation, *part, explanation.LargestIn(*part))}};
  }
  if (growth.spread && spread >= of_site) {
    const Call* caller = growth.spread->caller;
    const Fact where = caller == nullptr ? Fact{kNoSiteStandsOut}
                       : growth.spread->is_one_line
                           ? Fact{kLookAtKeepers, {{"site", caller}}}
                           : Fact{kLookUnder, {{"site", caller}}};
    return {{kMallocInUse, {where, {kDumpStacks}}}};
  }
  if (growing.empty() || growing[0]->part == kFiles) return std::nullopt;
  return {
      {growing[0]->part, AdviseOn(explanation, growing[0]->part, growing[0])}};
}

}  // namespace

Facts AdviseOn(const Explanation& explanation, Part part,
               const Finding* finding) {
  const Capture& capture = explanation.capture;
  switch (part) {
    case kMallocInUse:
      return AdviseOnBlocks(explanation, finding);
    case kAllocatorFree:
      return AdviseOnFreeMemory(capture.accounts, ProcessOfAllocator(capture));
    case kMappings:
      return AdviseOnMappings(explanation, finding);
    case kThreadStacks:
      // No record says which older threads have ended.
      if (finding == nullptr && !capture.profile &&
          HasOlderBlocks(capture.root().header))
        return {{kJoinIfEnded}, {kFewerThreads}};
      if (finding == nullptr) return {{kFewerThreads}};
      if (capture.accounts ? UnjoinedThreadsMatter(explanation)
                           : !WereRunning(*finding))
        return AdviseOnThreads(explanation);
      if (finding->is_growing())
        return {{kEndThreads, {{"site", &finding->lead.call()}}}};
      return {{kFewerThreads}};
    case kFiles:
      return AdviseOnFiles(capture.accounts.value_or(Accounts{}));
    case kShared:
      if (finding != nullptr && finding->is_growing())
        return AdviseOnMappings(explanation, finding);
      return {{kSharedMemory}};
    case kProfiler:
      return {{kProfilerMemory}};
    case kUnexplained:
      break;
  }
  return AdviseOnUnexplained(capture);
}

const Process& ProcessOfAllocator(const Capture& capture) {
  const auto free_in = [](const Process& process) {
    return process.accounts ? process.accounts->parts[kAllocatorFree] : 0;
  };
  const Process& most =
      *std::ranges::max_element(capture.processes, {}, free_in);
  return free_in(most) > 0 ? most : capture.first_recorded();
}

namespace {

std::vector<Facts> AdviseOnParts(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  for (const Process& process : capture.processes) {
    const Bypass bypass = process.header.bypass();
    if (bypass == Bypass::kNone || !explanation.findings.empty()) continue;
    return {{{bypass == Bypass::kValgrind     ? kLeaveValgrind
              : bypass == Bypass::kExecutable ? kShareAllocator
                                              : kPreloadFirst}}};
  }
  const std::vector<Part> parts = explanation.RankedParts();
  const auto on_part = [&](Part part) {
    return AdviseOn(explanation, part, explanation.LargestIn(part));
  };
  std::vector<Facts> advice = {on_part(parts[0])};
  // What grows matters more than what is large.
  if (const auto growing = AdviseOnGrowth(explanation)) {
    const auto& [part, first] = *growing;
    if (part == parts[0] || !capture.accounts) return {first};
    return {first, advice.front()};
  }
  if (MostlyOutsideSites(explanation) > 0) return {{{kAskWhileAlive}}};
  if (!capture.accounts) {
    // Of a dead process's mappings, little may have been resident.
    if (parts[0] != kMallocInUse && explanation.RequestedIn(kMallocInUse) >
                                        explanation.WeightOf(parts[0]) / 10)
      advice.push_back(on_part(kMallocInUse));
    return advice;
  }
  const Accounts& accounts = *capture.accounts;
  if (parts[0] != kThreadStacks && !explanation.findings.empty() &&
      UnjoinedThreadsMatter(explanation)) {
    advice.push_back(AdviseOnThreads(explanation));
  } else if (accounts.parts[parts[1]] > accounts.total() / 6 &&
             (parts[1] != kFiles ||
              accounts.locked_in_files + accounts.tmpfs_in_files >
                  accounts.parts[kFiles] / 2)) {
    advice.push_back(on_part(parts[1]));
  }
  return advice;
}

}  // namespace

std::vector<Facts> Advise(const Explanation& explanation) {
  std::vector<Facts> advice = AdviseOnParts(explanation);
  if (explanation.capture.lacks_library &&
      std::ranges::none_of(advice, [](const Facts& piece) {
        return piece.front().id == kAttach;
      }))
    advice.push_back({OfferAttach(explanation.capture)});
  return advice;
}

}  // namespace heapsift::cli
