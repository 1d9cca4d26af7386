#include "profiler/profiler.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/dumps/dump.h"
#include "profiler/dumps/text_session.h"
#include "profiler/generated_code.h"
#include "profiler/ledger/ledger_format.h"
#include "profiler/process_ledger.h"
#include "profiler/process_local.h"
#include "profiler/process_tables.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit AddressFilter::FirstTable first_filter_table;
constinit const Options* options = nullptr;
constinit int root_pid = 0;
constinit uint64_t guard_every = 0;
constinit std::atomic<bool> disabled = false;

void PublishMethod(RecordLog& log) {
  SamplingSettings settings = log.header().settings;
  if (settings.method == static_cast<uint64_t>(CurrentMethod())) [[likely]] {
    return;
  }
  settings.method = static_cast<uint64_t>(CurrentMethod());
  log.UpdateHeader(&RecordsHeader::settings, settings);
}

// Work that is put off until a process's first sample, since most short
// processes never take one.
[[gnu::noinline]] void BeginSampling() {
  if (process_local.took_sample.exchange(true)) return;
  EnsureLedger();
  // Or each child of a quiet parent would find a dump overdue.
  if (process_local.pid.load() != root_pid) {
    process_tables.ScheduleDumps(TextSessionIsRunning());
  }
  // Now, because a program may have closed stderr by the time it exits.
  RunOnPrivateStack([] { CheckOutputDirectory(); });
}

[[gnu::noinline]] void DumpOnSchedule(DumpReason reason) {
  Dump(reason);
  if (reason != DumpReason::kTime) return;
  process_tables.Lock().schedule().RestartClock(
      ClockNanos(CLOCK_MONOTONIC_COARSE));
}

}  // namespace

constinit AddressFilter address_filter(first_filter_table);

void StartProfiler(const Options& start_options) {
  options = &start_options;
  root_pid = options->root_pid != 0 ? static_cast<int>(options->root_pid)
                                    : ProcessId();
  WipeProcessLocalOnFork();
  ProcessStartNanos();
  {
    const auto locked = process_tables.Lock();
    locked->Initialize(address_filter, process_local.ledger,
                       options->max_memory,
                       options->ledger_directory.empty() ? 1 : 2, RandomSeed());
    SamplingSettings settings{};
    settings.max_memory = options->max_memory;
    locked->log().UpdateHeader(&RecordsHeader::settings, settings);
    PublishMethod(locked->log());
  }
  SetSampleInterval(StartingInterval(*options));
  process_tables.ScheduleDumps(/*gperftools_defaults=*/false);
}

uint64_t SampleInterval() { return process_tables.interval(); }

void SetSampleInterval(uint64_t interval) {
  process_tables.SetInterval(interval);
}

const Options& ProfilerOptions() { return *options; }

void DisableProfiler() { disabled.store(true); }

bool ProcessIsProfiled() {
  if (disabled.load(std::memory_order_relaxed)) return false;
  if (options->children) return true;
  ProcessStartNanos();  // Sets the pid.
  return process_local.pid.load(std::memory_order_relaxed) == root_pid;
}

int RootProcessId() { return root_pid; }

void RestartProfilerInChild() {
  WipeProcessLocalIfInherited();
  ProcessStartNanos();
  LeaveParentsLedger();
  thread_state.sampler.Restart();
}

void StartPickingGuards() { guard_every = options->guard_every; }

Decision DecideSample(size_t size) {
  ThreadState& thread = thread_state;
  if (thread.busy) {
    thread.sampler.Ignore(size);
    return {};
  }
  const BusyScope busy;
  const ScopedDefaultFloatingPoint floating_point;
  if (const int64_t start = ProcessStartNanos(); thread.seeded_for != start) {
    thread.seeded_for = start;
    thread.sampler.Seed(RandomSeed());
    thread.guard_picker = {};
    if (ProcessIsProfiled()) EnsureLedgerIfDaemon();
  }
  if (!ProcessIsProfiled()) [[unlikely]] {
    thread.sampler.Restart();
    return {thread.sampler.Decide(size, 0)};
  }
  PollLedger();
  const uint64_t interval = process_tables.interval();
  // There will be no first sample, but `heapsift set` needs a ledger.
  if (interval == 0) [[unlikely]] {
    EnsureLedger();
    RetryLedger(ClockNanos(CLOCK_MONOTONIC_COARSE));
  }
  const uint64_t elapsed = thread.sampler.Elapsed(size);
  const uint64_t widened = process_tables.unlocked().widened_interval();
  Decision decision = {thread.sampler.Decide(
      size, interval == 0 ? 0 : std::max(interval, widened))};
  if (guard_every != 0) {
    decision.guard = thread.guard_picker.Pick(elapsed, size, guard_every,
                                              thread.sampler.random());
    thread.sampler.ExpireWithin(thread.guard_picker.bytes_until_pick());
  }
  decision.inspect =
      options->report_failures || (options->fail_at | options->heap_limit) != 0;
  if (decision.inspect) thread.sampler.ExpireWithin(0);
  return decision;
}

void RecordAllocation(const void* block, size_t size, uint64_t interval) {
  const BusyScope busy;
  if (!process_local.took_sample.load(std::memory_order_relaxed)) [[unlikely]] {
    BeginSampling();
  }
  const ScopedDefaultFloatingPoint floating_point;
  const auto bytes = static_cast<double>(static_cast<int64_t>(size));
  const Sample sample = {
      .address = reinterpret_cast<uintptr_t>(block),
      .size = size,
      .weight = SampleWeight(bytes, SampleProbability(bytes, interval)),
      // The coarse clock never needs a system call.
      .monotonic_nanos = ClockNanos(CLOCK_MONOTONIC_COARSE)};
  RetryLedger(sample.monotonic_nanos);
  const Workspace::Lease workspace(options->max_depth);
  const HashedStack stack(
      workspace.get() != nullptr
          ? MergeGeneratedFramesIfDue(CaptureStack(*workspace.get()),
                                      workspace.get()->frames())
          : StackTrace{{}, StackEnd::kOverflow});
  std::optional<DumpReason> dump_reason;
  {
    const auto locked = process_tables.Lock();
    PublishMethod(locked->log());
    locked->Add(sample, stack);
    dump_reason = locked.schedule().TakeDue(locked->log().header().totals);
  }
  if (dump_reason) [[unlikely]] {
    DumpOnSchedule(*dump_reason);
  }
}

void RecordFree(const void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!process_tables.unlocked().Contains(address)) return;
  if (ProcessTables::LockedByThisThread()) {
    return process_tables.DeferFree(address);
  }
  process_tables.Lock()->Remove(address);
}

void PendingFree::Detach() {
  const auto address = reinterpret_cast<uintptr_t>(block_);
  if (!process_tables.unlocked().Contains(address)) return;
  if (ProcessTables::LockedByThisThread()) {
    process_tables.DeferFree(address);
  } else {
    slot_ = process_tables.Lock()->Detach(address);
  }
}

void PendingFree::Settle(bool freed) const {
  if (freed) {
    process_tables.Lock()->Release(slot_);
  } else {
    process_tables.Lock()->Reattach(reinterpret_cast<uintptr_t>(block_), slot_);
  }
}

const ByteSource& ProfilerRecords() { return process_tables.unlocked().log(); }

ProcessIdentity DescribeProcess() {
  ProcessIdentity identity{};
  identity.start_nanos = ProcessStartNanos();
  // Not getpid: a child of vfork shares our memory, and so counts as us.
  identity.pid = process_local.pid.load();
  identity.pid_namespace = OwnPidNamespace();
  identity.start_monotonic_nanos =
      ClockNanos(CLOCK_MONOTONIC) -
      (ClockNanos(CLOCK_REALTIME) - identity.start_nanos);
  identity.run_id = options->run_id;
  Text(identity.program, sizeof identity.program).Append(Plain{ProgramName()});
  return identity;
}

}  // namespace heapsift
