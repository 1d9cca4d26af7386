#include "cli/layout/blocks_in_use.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "base/align.h"
#include "cli/layout/empty_pages.h"
#include "cli/layout/glibc_chunk.h"
#include "cli/layout/python_arenas.h"
#include "cli/model/capture.h"
#include "profiler/format/version1.h"

namespace heapsift::cli {
namespace {

// The room that an allocator gives a block. Size classes are approximate.
uint64_t Footprint(AllocatorKind allocator, uint64_t size) {
  const auto in_classes = [&](uint64_t per_doubling) -> uint64_t {
    if (size <= 8) return 8;
    return RoundUp(size,
                   std::max<uint64_t>(std::bit_floor(size) / per_doubling, 16));
  };
  switch (allocator) {
    case AllocatorKind::kGlibc:
    case AllocatorKind::kGlibcDebug:
      return std::max<uint64_t>(RoundUp(size + 8, kGlibcChunkHeader), 32);
    case AllocatorKind::kJemalloc:
    case AllocatorKind::kMimalloc:
      return in_classes(4);
    case AllocatorKind::kTcmalloc:
      return size > 256 << 10 ? RoundUp(size, 8 << 10) : in_classes(8);
    case AllocatorKind::kOther:
      break;
  }
  return size;
}

Range RoomOf(const LedgerHeader& header, const Snapshot::Sample& sample,
             bool is_pythons) {
  return Range::Of(sample.address,
                   is_pythons ? RoundUp(sample.size, kPythonObjectAlignment)
                              : Footprint(header.host.allocator, sample.size));
}

// Whether every block has had its chance to be sampled, and to be found.
bool SamplesAreFair(const LedgerHeader& header) {
  return header.settings.interval != 0 && header.settings.paused_nanos == 0 &&
         HasEveryAddress(header);
}

struct Division {
  double free() const { return total - in_use; }

  double total = 0;
  double in_use = 0;
  double variance = 0;
  double unrecognised = 0;  // Free by the samples, but not by the walk.
};

Division DivideBySamples(const LedgerHeader& header,
                         std::span<const Snapshot::Sample> samples,
                         const RangeSet& held, bool is_pythons,
                         const ResidentPages& pages) {
  Division division;
  for (const Range range : held.All()) division.total += pages.BytesIn(range);
  // No samples at all do not prove that nothing is in use.
  division.variance =
      std::pow(static_cast<double>(header.settings.interval), 2);
  for (const Snapshot::Sample& sample : samples) {
    const Range block = RoomOf(header, sample, is_pythons);
    const double resident =
        pages.BytesIn(block.Within(held.Around(block.start)));
    division.in_use += BlocksOf(sample) * resident;
    division.variance += VarianceOf(sample, resident);
  }
  return division;
}

// The walk is exact, but for freed chunks that it could not recognise. The
// samples may show that there are some.
void CorrectByWalk(const HeapWalk& walk, bool samples_are_fair,
                   Division& division) {
  auto& [total, in_use, variance, unrecognised] = division;
  const double unwalked = std::max(total - walk.walked, 0.0);
  const double by_walk = walk.walked - walk.free;
  const double surplus = by_walk - in_use;
  const double beyond_chance = 4 * std::sqrt(variance);
  if (samples_are_fair && surplus > beyond_chance) {
    unrecognised = surplus;
  } else if (unwalked < beyond_chance && walk.walked > 0) {
    const double rest = std::clamp(-surplus, 0.0, unwalked);
    in_use = by_walk + rest;
    variance = std::pow(std::max(rest, unwalked - rest) / 2, 2);
  } else if (!samples_are_fair) {
    // Nothing shows that the rest is free.
    const double most = total - walk.free;
    variance =
        std::pow((most - std::min(std::max(in_use, by_walk), most)) / 2, 2);
    in_use = most;
  }
  in_use = std::min(in_use, std::max(total - walk.free, 0.0));
}

// For a process with blocks that no sample stands for. Nothing counts as free
// unless the allocator's own records say so.
Division DivideOlder(const Survey* survey, const HeapWalk& walk,
                     const RangeSet& held, const ResidentPages& pages,
                     Accounts& accounts) {
  constexpr double kWholeWalk = 0.99;
  Division division;
  for (const Range range : held.All()) division.total += pages.BytesIn(range);
  const double unwalked = std::max(division.total - walk.walked, 0.0);
  if (survey == nullptr || walk.walked > kWholeWalk * division.total) {
    division.in_use = std::max(division.total - walk.free, 0.0);
    division.variance = std::pow(unwalked / 2, 2);
    accounts.undivided += unwalked;
    return division;
  }
  double least = division.total;
  for (const Snapshot::Sample& pick : survey->picks) {
    least = std::min(least, BytesOf(pick));
    const Range block = Range::Of(pick.address, pick.size);
    // In a service, an earlier process may have counted its pages.
    if (!held.Around(pick.address).empty() && pages.BytesIn(block) > 0)
      division.in_use += BytesOf(pick);
  }
  division.in_use = std::min(division.in_use, division.total);
  division.variance = least * least;
  return division;
}

// For an allocator that is known only by its samples.
FreeMemory FindEmptyPages(double free, BesideBlocks beside, uint64_t threads) {
  // Nothing shows a block that waits in a thread's cache, and no setting for
  // empty pages returns it.
  constexpr double kAllowanceForCache = 1 << 20;
  constexpr double kNotableDoubt = 1.0 / 5;
  const double cached = kAllowanceForCache * static_cast<double>(threads);
  const double likely = std::max(free - beside.likely, 0.0);
  FreeMemory causes;
  causes.in_empty_pages = std::max(free - beside.at_worst - cached, 0.0);
  if (likely - cached - causes.in_empty_pages > kNotableDoubt * free) {
    causes.perhaps_in_empty_pages = free - causes.in_empty_pages;
  } else {
    causes.unexamined = likely - causes.in_empty_pages;
  }
  return causes;
}

FreeMemory FindCauses(const Snapshot& snapshot, const AllocatorMemory& memory,
                      const Division& division, const ResidentPages& pages) {
  const double free = division.free();
  const double unused = std::min(memory.unused_in_huge_pages, free);
  FreeMemory causes;
  if (free <= 0) return causes;
  if (memory.walk.walked > 0) {
    causes = memory.walk.causes;
    // Those never left the top, so no threshold for trimming returns them.
    causes.unused_in_huge_pages = std::min(unused, causes.in_arena_tops);
    causes.in_arena_tops -= causes.unused_in_huge_pages;
    causes.unexamined += division.unrecognised +
                         std::max(division.total - memory.walk.total, 0.0) *
                             free / division.total;
  } else if (const std::optional<BesideBlocks> beside =
                 HasOlderBlocks(snapshot.header)
                     ? std::nullopt
                     : FreeBesideBlocks(snapshot.header.host.allocator,
                                        memory.samples, memory.of_malloc,
                                        pages)) {
    causes = FindEmptyPages(free - unused, *beside, memory.threads);
    causes.unused_in_huge_pages = unused;
  } else {
    causes.unexamined = free;
  }
  FreeMemory bounded;
  bounded.Add(causes, causes.total() > free ? free / causes.total() : 1);
  return bounded;
}

void AddDivision(const Division& division, Accounts& accounts) {
  accounts.parts[kMallocInUse] += division.in_use;
  accounts.parts[kAllocatorFree] += division.free();
  accounts.in_use_variance +=
      std::min(division.variance, division.total * division.total / 4);
}

}  // namespace

bool HasEveryAddress(const LedgerHeader& header) {
  return header.missing_bytes == 0 && header.version != v1::kVersion;
}

void DivideAllocatorMemory(const Snapshot& snapshot,
                           const AllocatorMemory& memory,
                           const ResidentPages& pages, Accounts& accounts) {
  const auto divide = [&](const RangeSet& held, const HeapWalk& walk,
                          bool is_pythons) {
    if (HasOlderBlocks(snapshot.header))
      return DivideOlder(memory.survey, walk, held, pages, accounts);
    Division division = DivideBySamples(snapshot.header, memory.samples, held,
                                        is_pythons, pages);
    CorrectByWalk(walk, SamplesAreFair(snapshot.header), division);
    return division;
  };
  const Division blocks =
      divide(memory.of_malloc, memory.walk, /*is_pythons=*/false);
  AddDivision(blocks, accounts);
  accounts.free = FindCauses(snapshot, memory, blocks, pages);

  const Division objects =
      divide(memory.python_arenas, {}, /*is_pythons=*/true);
  AddDivision(objects, accounts);
  accounts.free.in_python_arenas = objects.free();

  if (!snapshot.header.is_attached()) return;
  double older = accounts.parts[kMallocInUse];
  for (const Snapshot::Sample& sample : memory.samples) {
    const bool is_pythons =
        !memory.python_arenas.Around(sample.address).empty();
    older -= BlocksOf(sample) *
             pages.BytesIn(RoomOf(snapshot.header, sample, is_pythons));
  }
  accounts.before_attach = std::clamp(
      older, 0.0, static_cast<double>(snapshot.header.attachment.anonymous));
}

}  // namespace heapsift::cli
