#include "cli/analysis/advice.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "cli/analysis/missing_frames.h"
#include "cli/analysis/runtimes.h"

namespace heapsift::cli {
namespace {

using enum FactId;

Facts AdviseOnGlibc(const Accounts& accounts) {
  const double free = accounts.parts[kAllocatorFree];
  Facts advice = {accounts.trimmable > free / 10
                      ? Fact{kTrim, {{"size", accounts.trimmable}}}
                  : accounts.in_fast_bins > free / 2 ? Fact{kFastBins}
                  : accounts.arenas != 0             ? Fact{kTrimUseless}
                                                     : Fact{kTryTrim}};
  if (accounts.arenas > 2)
    advice.push_back(
        {kManyArenas, {{"count", static_cast<double>(accounts.arenas)}}});
  return advice;
}

Facts AdviseOnFreeMemory(const Capture& capture) {
  const Accounts& accounts = *capture.accounts;
  const Process& process = ProcessOfAllocator(capture);
  if (process.header.python() == PythonState::kHooked &&
      accounts.trimmable < accounts.parts[kAllocatorFree] / 4)
    return {{kPythonArenasStay}};
  const KnownAllocator* known = FindAllocator(process);
  if (known == nullptr && accounts.arenas == 0) return {{kSeparateLifetimes}};
  if (known == nullptr || !known->on_free_memory)
    return AdviseOnGlibc(accounts);
  const bool is_redis = known->kind == AllocatorKind::kJemalloc &&
                        process.program.starts_with("redis");
  return {{is_redis ? kRedisPurge : *known->on_free_memory}};
}

Facts AdviseOnBlocks(const Explanation& explanation, const Finding* largest) {
  const Capture& capture = explanation.capture;
  if (!capture.profile && !capture.first_recorded().has_ledger())
    return {{kNeedsLedger}};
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
  if (const std::optional<FactId> script =
          UnreadScriptOf(explanation, *largest))
    return {{*script}};
  const bool may_keep = !largest->is_steady() && largest->requested > 0 &&
                        explanation.query.figure != Figure::kAllocated;
  return {{may_keep ? kLookAtKeepers : kLookAtBlocks,
           {{"site", &largest->lead.call()}}},
          {capture.profile            ? kOpenInPprof
           : explanation.shows_peak() ? kDumpPeakStacks
                                      : kDumpStacks}};
}

Facts AdviseOnMappings(const Explanation& explanation, const Finding* largest) {
  if (largest == nullptr) return {{kDumpMappings}};
  Fact advice = {kUnmap, {{"site", &largest->lead.call()}}};
  const KnownRuntime* mapper =
      FindRuntime(explanation.CallsOf(*largest).front()->runtime);
  if (mapper == nullptr || !mapper->on_mappings)
    return {advice, {kDumpMappings}};
  advice.id = *mapper->on_mappings;
  return {advice};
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

Facts AdviseOnFiles(const Accounts& accounts) {
  if (accounts.written_in_files > accounts.parts[kFiles] / 2)
    return {{kWrittenFiles, {{"size", accounts.written_in_files}}}};
  if (accounts.allocator_tables > accounts.parts[kFiles] / 10)
    return {{kAllocatorTables, {{"size", accounts.allocator_tables}}},
            {kFilesAreDropped}};
  return {{kFilesAreDropped}};
}

// By the processes that have most of it.
Facts AdviseOnUnexplained(const Capture& capture) {
  std::map<FactId, double> by_cause = {{kUnexplainedUnseen, 0}};
  for (const Process& process : capture.processes) {
    if (!process.accounts) continue;
    by_cause[!process.has_ledger() ? kUnexplainedWithoutLedger
             : !process.header.host.records_regions
                 ? kUnexplainedWithoutMappings
                 : kUnexplainedUnseen] += process.accounts->parts[kUnexplained];
  }
  return {{std::ranges::max_element(by_cause, {}, [](const auto& cause) {
             return cause.second;
           })->first}};
}

Facts AdviseOn(const Explanation& explanation, Part part,
               const Finding* largest) {
  const Capture& capture = explanation.capture;
  switch (part) {
    case kMallocInUse:
      return AdviseOnBlocks(explanation, largest);
    case kAllocatorFree:
      return AdviseOnFreeMemory(capture);
    case kMappings:
      return AdviseOnMappings(explanation, largest);
    case kThreadStacks:
      if (largest != nullptr &&
          (!capture.accounts || capture.accounts->unjoined_threads != 0))
        return AdviseOnThreads(explanation);
      return {{kFewerThreads}};
    case kFiles:
      return AdviseOnFiles(capture.accounts.value_or(Accounts{}));
    case kShared:
      if (largest != nullptr && largest->is_growing())
        return AdviseOnMappings(explanation, largest);
      return {{kSharedMemory}};
    case kProfiler:
      return {{kProfilerMemory}};
    case kUnexplained:
      break;
  }
  return AdviseOnUnexplained(capture);
}

}  // namespace

const Process& ProcessOfAllocator(const Capture& capture) {
  const auto free_in = [](const Process& process) {
    return process.accounts && process.has_ledger()
               ? process.accounts->parts[kAllocatorFree]
               : 0;
  };
  const Process& most =
      *std::ranges::max_element(capture.processes, {}, free_in);
  return free_in(most) > 0 ? most : capture.first_recorded();
}

std::vector<Facts> Advise(const Explanation& explanation) {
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
  if (const auto growing = explanation.Growing();
      !growing.empty() && growing[0]->part != kFiles) {
    const Facts first = AdviseOn(explanation, growing[0]->part, growing[0]);
    if (growing[0]->part == parts[0]) return {first};
    return {first, advice.front()};
  }
  if (!capture.accounts) {
    // Of a dead process's mappings, little may have been resident.
    if (parts[0] != kMallocInUse && explanation.RequestedIn(kMallocInUse) >
                                        explanation.RequestedIn(parts[0]) / 10)
      advice.push_back(on_part(kMallocInUse));
    return advice;
  }
  const Accounts& accounts = *capture.accounts;
  // A few threads may simply be waiting for their join.
  constexpr uint64_t kManyUnjoined = 16;
  if (accounts.unjoined_threads >= kManyUnjoined && parts[0] != kThreadStacks &&
      !explanation.findings.empty()) {
    advice.push_back(AdviseOnThreads(explanation));
  } else if (accounts.parts[parts[1]] > accounts.total() / 6 &&
             parts[1] != kFiles) {
    advice.push_back(on_part(parts[1]));
  }
  if (accounts.in_huge_pages > accounts.total() / 4 &&
      parts[0] == kAllocatorFree)
    advice.push_back({{kHugePagesStay}});
  return advice;
}

}  // namespace heapsift::cli
