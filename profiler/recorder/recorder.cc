#include "profiler/recorder/recorder.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/dynamic_symbols.h"
#include "base/hash.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/dumps/dump.h"
#include "profiler/dumps/text_session.h"
#include "profiler/guards/guards.h"
#include "profiler/process/birth.h"
#include "profiler/process/busy.h"
#include "profiler/process/confinement.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/recorder/gate_link.h"
#include "profiler/recorder/kernel_looks.h"
#include "profiler/recorder/labels.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/own_stack.h"
#include "profiler/recorder/profiles.h"
#include "unwind/faults/fault_guard.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit WipedOnFork<std::atomic<bool>> took_sample;
// The birth of the process in which this thread's draws were seeded.
constinit thread_local int64_t seeded_for = 0;
constinit std::atomic<uint64_t> seeded_threads = 0;

// This thread's latest sample, and the countdown just after it. Each allocation
// of a byte or more lowers the countdown, so no fast path has to say that there
// was one.
struct LatestSample {
  // Inverted, or a search for holders would take it for a pointer to the block.
  // 0 once the countdown has started anew.
  uintptr_t hidden_address = 0;
  uint64_t countdown = 0;
};
constinit thread_local LatestSample latest_sample;

// Turning the ledger off is the remedy for a confinement that we cannot see,
// which may also forbid the time-stamp counter.
[[gnu::always_inline]] inline bool TimesLifetimesCoarsely() {
  return ProfilerOptions().ledger_off || ClocksAreCoarse();
}

[[gnu::always_inline]] inline int64_t LifetimeNanos() {
  return ClockNanos(TimesLifetimesCoarsely() ? CLOCK_MONOTONIC_COARSE
                                             : CLOCK_MONOTONIC);
}

BlockEnd EndNow(bool is_temporary) {
  return {LifetimeNanos(), TimesLifetimesCoarsely(), is_temporary};
}

// For a new thread, and for the one thread of a new child.
[[gnu::noinline]] void BeginThread(Birth birth) {
  seeded_for = birth.nanos;
  const uint64_t seed = ProfilerOptions().seed;
  // Under a coarse clock, only the pid separates siblings.
  thread_sampler.Seed(seed != 0 ? Mix(Mix(seed) + seeded_threads++)
                                : RandomSeed() + birth.pid);
  ForgetGuardDraw();
  if (WasAttached()) AdoptKernelsThreadName();
  LeaveParentsLedger();
}

[[gnu::always_inline]] inline void BeginThreadIfNew() {
  if (const Birth birth = OwnBirth(); seeded_for != birth.nanos) [[unlikely]] {
    BeginThread(birth);
  }
}

// Work that is put off until a process's first sample, since most short
// processes never take one.
[[gnu::noinline]] void BeginSampling() {
  EnsureLedger();
  if (took_sample->exchange(true)) return;
  // Or each child of a quiet parent would find a dump overdue.
  if (OwnBirth().pid != RootProcessId()) RestartDumpSchedule();
  // Now, because a program may have closed stderr by the time it exits.
  if (WantsExitProfile(TextSession::IsRunning()) && !HostHasFilter() &&
      !HasChangedRoot()) {
    RunOnPrivateStack([] {
      if (MayTouchFilesUnasked()) CheckOutputDirectory();
    });
  }
}

// Takes up what `heapsift set` has asked for.
void FollowRemoteControl() {
  if (ControlWordHasChanged()) [[unlikely]] {
    if (const std::optional<uint64_t> interval = TakeRequestedInterval()) {
      SetSampleInterval(*interval);
    }
  }
  // While paused there will be no first sample to make the ledger.
  if (own_tables.interval() == 0) [[unlikely]] {
    EnsureLedger();
    RetryLedger(ClockNanos(CLOCK_MONOTONIC_COARSE));
  }
}

// 0 while sampling is paused.
[[gnu::always_inline]] inline uint64_t PresentInterval() {
  const uint64_t asked = own_tables.interval();
  return asked == 0 ? 0 : std::max(asked, own_tables.widened_interval());
}

// With no samples, any of the bytes allocated may have stayed.
[[gnu::noinline]] void LookWhilePaused(uint64_t allocated) {
  LookAfterOtherGrowth(ClockNanos(CLOCK_MONOTONIC_COARSE),
                       std::min(allocated, Sampler::kLongestCountdown));
}

// What parts below the tables have left for them.
void KeepHouse() {
  if (const uint64_t lost = BusyScope::TakeLostCalls()) [[unlikely]] {
    own_tables.fields().CountMissedSamples(lost);
  }
  if (const uint64_t unknown = TakeUnknownModules()) [[unlikely]] {
    own_tables.fields().CountUnknownModules(unknown);
  }
  if (TakeReclaimingTurn()) [[unlikely]] {
    own_tables.sites().ReclaimSomeModules();
  }
  own_tables.sites().ReclaimSomeNames();
}

[[gnu::noinline]] void DumpAfterFree() {
  const BusyScope busy;
  DumpIfDue(ClockNanos(CLOCK_MONOTONIC_COARSE));
}

[[gnu::always_inline]] inline void Record(const void* block, size_t size,
                                          Weight live, Weight allocated,
                                          FirstTick first_tick,
                                          uintptr_t home = 0) {
  const BusyScope busy;
  if (!HasTakenSample()) [[unlikely]] {
    BeginSampling();
  }
  const Sample sample = {.address = UntaggedAddress(block),
                         .size = size,
                         .weight = live,
                         // The coarse clock never needs a system call.
                         .monotonic_nanos = ClockNanos(CLOCK_MONOTONIC_COARSE),
                         .labels = CurrentLabelSet(),
                         .allocated = allocated,
                         .first_tick = first_tick,
                         .home = home};
  RetryLedger(sample.monotonic_nanos);
  HeapTables::Added added{};
  {
    const Workspace::Lease workspace(ProfilerOptions().max_depth);
    const StackTrace stack = CaptureHostStack(workspace.get());
    own_tables.fields().SetMethod(static_cast<uint64_t>(CurrentMethod()));
    added = own_tables.Add(sample, stack);
  }
  KeepHouse();
  NoteAnyNewPeak(sample.monotonic_nanos);
  LookAfterSample(sample.monotonic_nanos, size, added.lane);
  if (dump_schedule.is_on()) [[unlikely]] {
    DumpIfDue(sample.monotonic_nanos);
  }
  latest_sample = {~sample.address, thread_sampler.countdown()};
  if (added.slot != nullptr) added.HandOver(LifetimeNanos());
}

void RecordPicked(const void* block, size_t size, uint64_t interval,
                  FirstTick first_tick, uintptr_t home = 0) {
  const ScopedDefaultFloatingPoint floating_point;
  const auto bytes = static_cast<double>(static_cast<int64_t>(size));
  const Weight weight = SampleWeight(size, SampleProbability(bytes, interval));
  Record(block, size, weight, weight, first_tick, home);
}

[[gnu::noinline]] void NoteFailureInLedger(size_t size) {
  EnsureLedger();
  const Workspace::Lease workspace(ProfilerOptions().max_depth);
  own_tables.NoteFailure(size, ClockNanos(CLOCK_MONOTONIC_COARSE),
                         CaptureHostStack(workspace.get()));
}

}  // namespace

bool IsLatestAllocation(const void* block, size_t charged) {
  return block != nullptr &&
         latest_sample.hidden_address == ~UntaggedAddress(block) &&
         latest_sample.countdown == thread_sampler.countdown() + charged;
}

AllocationPlan PlanAllocation(size_t size, const void* old_block) {
  // An unwinding library allocates with its own locks held.
  if (BusyScope::IsActive() || IsUnderFaultGuard()) {
    thread_sampler.Ignore(size);
    return {};
  }
  const bool replaces_latest = IsLatestAllocation(old_block, size);
  latest_sample.hidden_address = 0;
  BeginThreadIfNew();
  if (!ProcessIsProfiled()) [[unlikely]] {
    thread_sampler.Restart();
    const AllocationPlan none = {thread_sampler.Decide(size, 0)};
    if (ProfilerIsHeld()) thread_sampler.ExpireWithin(kPageSize);
    return none;
  }
  FollowRemoteControl();
  const Options& options = ProfilerOptions();
  const uint64_t elapsed = thread_sampler.Elapsed(size);
  AllocationPlan plan = {
      .interval = thread_sampler.Decide(size, PresentInterval()),
      .counts = true,
      .clears = has_joined_gate.load(std::memory_order_relaxed),
      .replaces_latest = replaces_latest};
  if (plan.clears) [[unlikely]] {
    WaitWhileScanned();
  }
  if (own_tables.interval() == 0) [[unlikely]] {
    LookWhilePaused(elapsed + size);
  }
  if (options.guard_every != 0) {
    plan.guard = PickGuard(elapsed, size, thread_sampler);
  }
  plan.inspect = InspectsEveryCall(options);
  if (plan.inspect) thread_sampler.ExpireWithin(0);
  return plan;
}

void RecordAllocation(const void* block, size_t size, uint64_t interval,
                      uintptr_t home) {
  RecordPicked(block, size, interval, std::nullopt, home);
}

// One missed draw would lose a buffer's age. So one that is large stays a
// sample, and stands for itself alone. That is unbiased, since a block that was
// no sample gets a fresh draw, and so counts once on average too.
void RecordSuccessor(const void* block, size_t size, AllocationPlan plan,
                     FirstTick first_tick) {
  const uint64_t interval = PresentInterval();
  if (plan.counts && interval != 0 && size > interval / 2) {
    RecordPicked(block, size, /*interval=*/1, first_tick);
  } else if (plan.interval != 0) {
    RecordPicked(block, size, plan.interval, first_tick);
  }
}

void RecordCertainAllocation(const void* block, size_t size, Weight allocated,
                             FirstTick first_tick) {
  BeginThreadIfNew();
  if (!ProcessIsProfiled()) return;
  FollowRemoteControl();
  const ScopedDefaultFloatingPoint floating_point;
  Record(block, size, {Weight::kOne, Weight::kOne * size}, allocated,
         first_tick);
}

void RecordFree(const void* block) {
  if (has_joined_gate.load(std::memory_order_relaxed)) [[unlikely]] {
    WaitWhileScanned();
  }
  const auto address = UntaggedAddress(block);
  if (!KernelWipesOnFork() &&
      (!own_tables.Contains(address) || StateIsParents())) [[unlikely]] {
    return;
  }
  const auto end = [block] { return EndNow(IsLatestAllocation(block)); };
  if (own_tables.Free(address, end) && dump_schedule.watches_frees() &&
      HasTakenSample()) [[unlikely]] {
    DumpAfterFree();
  }
}

void RecordUnseenFree(const void* block) {
  const auto address = UntaggedAddress(block);
  if (own_tables.Contains(address) && !IsUnwipedChild() &&
      own_tables.Remove(address)) {
    own_tables.fields().AddToAttachment(&v2::Attachment::unseen_frees, 1);
  }
}

Handle PendingFree::Detach(const void* block, size_t largest) {
  return IsUnwipedChild()
             ? 0
             : own_tables.Detach(UntaggedAddress(block),
                                 ClockNanos(CLOCK_MONOTONIC_COARSE), largest);
}

FirstTick PendingFree::Settle(bool freed, bool was_latest) const {
  if (freed) return own_tables.Release(slot_, EndNow(was_latest));
  own_tables.Reattach(slot_);
  return std::nullopt;
}

Failure PickFailure(size_t growth) {
  return CountAndPickFailure(
      growth, {own_tables.live_bytes(), own_tables.uncertain_bytes(),
               std::max(own_tables.interval(), own_tables.widened_interval())});
}

void RecordFailure(size_t size, Failure cause) {
  const BusyScope busy;
  const ScopedDefaultFloatingPoint floating_point;
  NoteFailureInLedger(size);
  if (ReportFailure(size, cause, own_tables.live_bytes())) {
    Dump(DumpReason::kOom);
  }
}

bool HasTakenSample() { return took_sample->load(std::memory_order_relaxed); }

}  // namespace heapsift
