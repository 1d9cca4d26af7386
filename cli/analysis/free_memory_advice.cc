#include "cli/analysis/free_memory_advice.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cli/analysis/runtimes.h"

namespace heapsift::cli {
namespace {

using enum FactId;

// A cause of less of the free memory than this is not worth a sentence.
constexpr double kNotableCause = 1.0 / 5;
constexpr size_t kMostCauses = 2;

Fact Sized(FactId id, double size) { return {id, {{"size", size}}}; }
double SizeIn(const Fact& fact) {
  return std::get<double>(fact.values.at("size"));
}

Fact WithTool(Fact fact, const Process& process) {
  if (const KnownAllocator* known = FindAllocator(process))
    fact.values["tool"] = known->statistics;
  return fact;
}

bool StartedWith(const Process& process, std::string_view setting) {
  return process.accounts &&
         std::ranges::any_of(process.accounts->allocator_settings,
                             [&](const std::string& entry) {
                               return entry.find(setting) != std::string::npos;
                             });
}

bool MapsFile(const Process& process, std::string_view name) {
  return process.accounts &&
         std::ranges::any_of(
             process.accounts->named[kFiles], [&](const auto& file) {
               return file.first.find(name) != std::string::npos;
             });
}

bool WasForked(const Process& process) {
  return process.header.process.first_generation != 0;
}

// Empty if none is known, or it has been followed already.
std::optional<FactId> RemedyForEmptyPages(const Process& process) {
  const AllocatorKind allocator = process.header.host.allocator;
  const auto unless_set = [&](FactId id, std::string_view setting) {
    return StartedWith(process, setting) ? std::nullopt : std::optional(id);
  };
  if (allocator == AllocatorKind::kJemalloc) {
    if (process.program.starts_with("redis")) return kRedisPurge;
    if (StartedWith(process, "dirty_decay_ms:0")) return std::nullopt;
    return WasForked(process)
               ? kJemallocDecayAfterFork
               : unless_set(kJemallocDecay,
                            "background_thread:true,dirty_decay_ms:1000");
  }
  if (allocator == AllocatorKind::kMimalloc) {
    return MapsFile(process, "/libmimalloc.so.2.0")
               ? unless_set(kMimallocDecommit, "MIMALLOC_DECOMMIT_DELAY=0")
               : unless_set(kMimallocPurge, "MIMALLOC_PURGE_DELAY=0");
  }
  if (allocator == AllocatorKind::kTcmalloc) return kTcmallocRelease;
  return std::nullopt;
}

// Fewer arenas help only if they were not all needed at the same time. At
// worst, each of those that are left would grow to the heap's peak.
std::optional<Fact> OnArenas(const Process& process) {
  constexpr double kArenasLeft = 2;
  if (!process.accounts || HasOlderBlocks(process.header) ||
      process.is_paused() || process.header.settings.paused_nanos != 0)
    return std::nullopt;
  const Accounts& accounts = *process.accounts;
  const auto arenas = static_cast<double>(accounts.arenas);
  // The peak is of requested bytes, and the smallest chunks are mostly header.
  constexpr double kChunkPerRequest = 2;
  const double saved =
      accounts.in_arenas - accounts.free.behind_thread_caches -
      accounts.free.unused_in_huge_pages - accounts.free.unexamined -
      kArenasLeft * kChunkPerRequest *
          // A child also has the arenas that its parent's peak needed.
          static_cast<double>(process.header.totals.peak_bytes +
                              process.header.peak_offset_bytes);
  if (arenas <= kArenasLeft ||
      saved < kNotableCause * accounts.parts[kAllocatorFree])
    return std::nullopt;
  return Fact{kManyArenas, {{"count", arenas}, {"size", saved}}};
}

}  // namespace

Facts AdviseOnFreeMemory(const std::optional<Accounts>& measured,
                         const Process& process) {
  if (!measured) return {WithTool({kFreeMemoryUnexamined}, process)};
  const Accounts& accounts = *measured;
  const FreeMemory& free = accounts.free;
  const double total = accounts.parts[kAllocatorFree];
  const std::optional<FactId> remedy = RemedyForEmptyPages(process);
  const bool was_walked = process.accounts && process.accounts->arenas != 0;
  const double empty = free.in_empty_pages + free.perhaps_in_empty_pages;
  // A larger pad keeps the tops, whatever else is set.
  const bool is_padded = StartedWith(process, "MALLOC_TOP_PAD_") ||
                         StartedWith(process, "top_pad");
  const double padding =
      is_padded ? free.in_arena_tops + free.behind_fast_bins : 0;
  Facts causes = {
      WithTool(Sized(kFreeMemoryUnexamined,
                     free.unexamined + padding + (remedy ? 0 : empty)),
               process),
      Sized(kTrim, free.trimmable),
      Sized(kArenaTops, is_padded ? 0 : free.in_arena_tops),
      Sized(kFastBins, is_padded ? 0 : free.behind_fast_bins),
      Sized(kThreadCaches, free.behind_thread_caches),
      Sized(kPythonArenasStay, free.in_python_arenas),
      Sized(MapsFile(process, "/libmimalloc.so.3") ? kMimallocHugePages
                                                   : kHugePagesStay,
            free.unused_in_huge_pages),
      Sized(was_walked ? kTrimUseless : kSeparateLifetimes,
            total - free.total())};
  if (remedy) {
    const bool is_bound = free.perhaps_in_empty_pages > 0;
    causes.push_back(
        {*remedy, {{"size", empty}, {"is_bound", is_bound ? 1.0 : 0.0}}});
  }
  std::ranges::stable_sort(causes, std::greater(), SizeIn);
  causes.resize(kMostCauses);
  while (causes.size() > 1 && SizeIn(causes.back()) <= kNotableCause * total)
    causes.pop_back();
  if (std::optional<Fact> arenas = OnArenas(process))
    causes.push_back(*std::move(arenas));
  return causes;
}

}  // namespace heapsift::cli
