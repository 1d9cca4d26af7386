#include "profiler/recorder/regions.h"

#include <atomic>

#include "base/arch.h"
#include "base/system.h"
#include "profiler/process/busy.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/recorder/kernel_looks.h"
#include "profiler/recorder/labels.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/own_stack.h"
#include "profiler/recorder/own_tables.h"
#include "unwind/faults/fault_guard.h"

namespace heapsift {
namespace {

using Slot = v2::RegionSlot;

// Few threads use much of their stacks.
constexpr uint64_t kSmallestStack = 16 << 10;

constinit WipedOnFork<std::atomic<uint64_t>> bytes_so_far;

bool MayBeHeld(uint16_t flags) {
  return (flags & (Slot::kOfFile | Slot::kInaccessible)) == 0;
}

// A process may grow by regions alone, and never take a sample. It gets its
// ledger once they come to as much as a sample stands for.
void EnsureLedgerIfLarge(uint64_t size) {
  const uint64_t enough = own_tables.interval();
  if (bytes_so_far->load(std::memory_order_relaxed) >= enough ||
      (*bytes_so_far += size) >= enough) {
    EnsureLedger();
  }
}

Region NewRegion(uint64_t address, uint64_t size, uint16_t flags,
                 Moment moment) {
  EnsureOwnGeneration();
  return {address,
          size,
          {static_cast<uint64_t>(moment), flags},
          own_tables.BirthAt(ClockNanos(CLOCK_MONOTONIC_COARSE))};
}

Ref PinSiteWithoutStack(v2::SiteKind kind) {
  return own_tables.sites().PinForRegion({{}, StackEnd::kNotCaptured}, kind);
}

Ref PinCallersSite(v2::SiteKind kind, uint64_t size, uint16_t flags) {
  // An unwinding library maps memory with its own locks held.
  if (BusyScope::IsActive() || IsUnderFaultGuard()) {
    return PinSiteWithoutStack(kind);
  }
  const BusyScope busy;
  if (MayBeHeld(flags)) {
    EnsureLedgerIfLarge(size);
    NoteOwnRegion(kind == v2::SiteKind::kThread ? kSmallestStack : size);
  }
  RetryLedger(ClockNanos(CLOCK_MONOTONIC_COARSE));
  const Workspace::Lease workspace(ProfilerOptions().max_depth);
  return own_tables.sites().PinForRegion(CaptureHostStack(workspace.get()),
                                         kind, CurrentLabelSet());
}

}  // namespace

bool RecordsRegions() {
  return ProfilerOptions().mappings && ProcessIsProfiled();
}

Moment CurrentMoment() { return Moment{own_tables.regions().last_order()}; }

Moment NewMoment() { return Moment{own_tables.regions().TakeOrder()}; }

void RecordMapping(const void* start, size_t size, uint16_t flags,
                   bool may_replace) {
  const ScopedDefaultFloatingPoint floating_point;
  const Region mapping =
      NewRegion(UntaggedAddress(start), size, flags, NewMoment());
  const Ref site = (flags & Slot::kOfAllocator) != 0
                       ? PinSiteWithoutStack(v2::SiteKind::kMapping)
                       : PinCallersSite(v2::SiteKind::kMapping, size, flags);
  own_tables.history().NoteTime(mapping.birth.tick, site);
  own_tables.regions().AddMapping(mapping, site, may_replace);
  own_tables.sites().ReclaimSomeNames();
  own_tables.records().CatchUp();
  LookAfterOtherGrowth(ClockNanos(CLOCK_MONOTONIC_COARSE),
                       MayBeHeld(flags) ? size : 0);
}

uint16_t RecordUnmapping(const void* start, size_t size, Moment before) {
  return own_tables.regions().RemoveMappings(UntaggedAddress(start), size,
                                             static_cast<uint64_t>(before));
}

void RecordCommitment(const void* start, size_t size, bool is_committed) {
  const uint16_t flags = own_tables.regions().RemoveReserved(
      UntaggedAddress(start), size,
      is_committed ? Slot::kInaccessible : Slot::kCommitted);
  if (flags != 0)
    RecordMapping(start, size, flags ^ (Slot::kInaccessible | Slot::kCommitted),
                  /*may_replace=*/true);
}

NewThread PrepareThread(size_t stack_size, uint16_t flags) {
  const ScopedDefaultFloatingPoint floating_point;
  EnsureOwnGeneration();
  const Ref site = PinCallersSite(
      v2::SiteKind::kThread,
      stack_size != 0 ? stack_size : Slot::kUsualStackSize, flags);
  own_tables.records().CatchUp();
  LookAfterOtherGrowth(ClockNanos(CLOCK_MONOTONIC_COARSE), kSmallestStack);
  return {stack_size, NewMoment(), site,
          static_cast<uint16_t>(flags | Slot::kThread)};
}

void RecordThread(const NewThread& thread, uintptr_t id) {
  const ScopedDefaultFloatingPoint floating_point;
  const Region region =
      NewRegion(id, thread.stack_size, thread.flags, thread.created);
  own_tables.history().NoteTime(region.birth.tick, thread.site);
  own_tables.regions().AddThread(region, thread.site);
}

void AbandonThread(const NewThread& thread) {
  own_tables.sites().Unpin(thread.site);
}

void RecordMissedThread() { own_tables.regions().CountMissed(); }

// A record of its own, since a thread may detach itself before its creator has
// recorded it.
void RecordDetachment(uintptr_t thread, Moment detached) {
  own_tables.regions().AddThread(
      NewRegion(thread, 0, Slot::kThread | Slot::kDetachment, detached),
      PinSiteWithoutStack(v2::SiteKind::kThread));
}

void RecordJoin(uintptr_t thread, Moment before) {
  own_tables.regions().RemoveThread(thread, static_cast<uint64_t>(before));
}

}  // namespace heapsift
