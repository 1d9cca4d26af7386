#include "profiler/profiler.h"

#include <algorithm>
#include <atomic>

#include "base/file.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/dump.h"
#include "profiler/dump_schedule.h"
#include "profiler/heap_tables.h"
#include "profiler/process_local.h"
#include "unwind/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit AddressFilter::FirstTable first_filter_table;
constinit const Options* options = nullptr;
constinit std::atomic<uint64_t> sample_interval = 0;
// Changed only through LockedTables.
constinit HeapTables tables;
constinit DumpSchedule dump_schedule;

// Samples freed by a signal handler that interrupted the lock's holder. They
// leave the tables before their addresses can enter them again.
constexpr size_t kMostDeferredFrees = 64;
constinit std::atomic<uintptr_t> deferred_frees[kMostDeferredFrees] = {};
constinit std::atomic<size_t> deferred_free_count = 0;

void DeferFree(uintptr_t address) {
  const size_t index = deferred_free_count.fetch_add(1);
  if (index < kMostDeferredFrees) deferred_frees[index].store(address);
}

[[gnu::noinline]] void ApplyDeferredFrees() {
  const ScopedSignalBlock block(~kSynchronousSignals);
  const size_t count = deferred_free_count.exchange(0);
  for (size_t i = 0; i < std::min(count, kMostDeferredFrees); ++i) {
    tables.Remove(deferred_frees[i].load());
  }
  if (count > kMostDeferredFrees) {
    tables.CountMissedSamples(count - kMostDeferredFrees);
  }
}

class LockedTables {
 public:
  LockedTables() {
    if (deferred_free_count.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      ApplyDeferredFrees();
    }
  }
  HeapTables* operator->() const { return &tables; }

 private:
  BusyScope busy_;
  LockHolder holder_{process_local.tables_lock};
};

void PublishMethod() {
  SamplingSettings settings = tables.log().header().settings;
  settings.method = static_cast<uint64_t>(CurrentMethod());
  tables.log().UpdateHeader(&RecordsHeader::settings, settings);
}

// Work that is put off until a process's first sample, since most short
// processes never take one.
[[gnu::noinline]] void BeginSampling() {
  if (process_local.took_sample.exchange(true)) return;
  RunOnPrivateStack([] {
    const ProcessIdentity identity = DescribeProcess();
    const Module* executable = ExecutableModule();
    {
      const LockedTables locked;
      locked->log().UpdateHeader(&RecordsHeader::process, identity);
      if (executable != nullptr) locked->sites().InternModule(*executable);
    }
    // Now, because a program may have closed stderr by the time it exits.
    CheckOutputDirectory();
  });
}

[[gnu::noinline]] void DumpOnSchedule(std::string_view reason) {
  Dump(reason);
  if (reason != "time") return;
  const LockedTables locked;
  dump_schedule.RestartClock(ClockNanos(CLOCK_MONOTONIC_COARSE));
}

}  // namespace

constinit AddressFilter address_filter(first_filter_table);

void StartProfiler(const Options& start_options) {
  options = &start_options;
  WipeProcessLocalOnFork();
  tables.Initialize(address_filter, options->max_memory, 1, RandomSeed());
  SamplingSettings settings{};
  settings.max_memory = options->max_memory;
  settings.method = static_cast<uint64_t>(CurrentMethod());
  tables.log().UpdateHeader(&RecordsHeader::settings, settings);
  SetSampleInterval(options->sample_bytes.value_or(kDefaultSampleBytes));
  ScheduleDumps(/*gperftools_defaults=*/false);
}

uint64_t SampleInterval() { return sample_interval.load(); }

void SetSampleInterval(uint64_t interval) {
  const LockedTables locked;
  SamplingSettings settings = locked->log().header().settings;
  const int64_t now = ClockNanos(CLOCK_MONOTONIC);
  if (settings.paused_since_monotonic != 0) {
    settings.paused_nanos += now - settings.paused_since_monotonic;
  }
  settings.paused_since_monotonic = interval == 0 ? now : 0;
  settings.interval = interval;
  locked->log().UpdateHeader(&RecordsHeader::settings, settings);
  sample_interval.store(interval);
}

void ScheduleDumps(bool gperftools_defaults) {
  const DumpTriggers triggers = {
      .allocated_bytes =
          options->dump_allocated.value_or(gperftools_defaults ? 1 << 30 : 0),
      .freed_bytes = options->dump_freed,
      .growth_bytes =
          options->dump_growth.value_or(gperftools_defaults ? 100 << 20 : 0),
      .every_nanos = static_cast<int64_t>(options->dump_every_nanos),
      .restart_together = gperftools_defaults};
  const LockedTables locked;
  dump_schedule = DumpSchedule(triggers, locked->log().header().totals,
                               ClockNanos(CLOCK_MONOTONIC_COARSE));
}

uint32_t BeginSampleGeneration() {
  return LockedTables()->BeginGeneration(ClockNanos(CLOCK_MONOTONIC));
}

const Options& ProfilerOptions() { return *options; }

void RestartProfilerInChild() {
  WipeProcessLocalIfInherited();
  thread_state.sampler.Restart();
}

uint64_t DecideSample(size_t size) {
  ThreadState& thread = thread_state;
  if (thread.busy) {
    thread.sampler.Ignore(size);
    return 0;
  }
  const BusyScope busy;
  const ScopedDefaultFloatingPoint floating_point;
  if (const int64_t start = ProcessStartNanos(); thread.seeded_for != start) {
    thread.seeded_for = start;
    thread.sampler.Seed(RandomSeed());
  }
  const uint64_t interval = sample_interval.load(std::memory_order_relaxed);
  return thread.sampler.Decide(
      size, interval == 0 ? 0 : std::max(interval, tables.widened_interval()));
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
  const Workspace::Lease workspace(options->max_depth);
  const HashedStack stack(workspace.get() != nullptr
                              ? CaptureStack(*workspace.get())
                              : StackTrace{{}, StackEnd::kOverflow});
  const char* dump_reason = nullptr;
  {
    const LockedTables locked;
    if (locked->log().header().settings.method !=
        static_cast<uint64_t>(CurrentMethod())) [[unlikely]] {
      PublishMethod();
    }
    locked->Add(sample, stack);
    dump_reason = dump_schedule.TakeDue(locked->log().header().totals);
  }
  if (dump_reason != nullptr) [[unlikely]]
    DumpOnSchedule(dump_reason);
}

void RecordFree(const void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!tables.Contains(address)) return;
  if (process_local.tables_lock.HeldByThisThread()) return DeferFree(address);
  LockedTables()->Remove(address);
}

PendingFree::PendingFree(const void* block) : block_(block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!MayBeSampled(block) || !tables.Contains(address)) return;
  if (process_local.tables_lock.HeldByThisThread()) {
    DeferFree(address);
  } else {
    slot_ = LockedTables()->Detach(address);
  }
}

void PendingFree::Finish(bool freed) const {
  if (slot_ == 0) return;
  if (freed) {
    LockedTables()->Release(slot_);
  } else {
    LockedTables()->Reattach(reinterpret_cast<uintptr_t>(block_), slot_);
  }
}

const ByteSource& ProfilerRecords() { return tables.log(); }

ProcessIdentity DescribeProcess() {
  ProcessIdentity identity{};
  identity.pid = ProcessId();
  struct stat status {};
  if (StatPath("/proc/self/ns/pid", status)) {
    identity.pid_namespace = status.st_ino;
  }
  identity.start_nanos = ProcessStartNanos();
  identity.start_monotonic_nanos =
      ClockNanos(CLOCK_MONOTONIC) -
      (ClockNanos(CLOCK_REALTIME) - identity.start_nanos);
  identity.run_id = options->run_id;
  Text(identity.program, sizeof identity.program).Append(Plain{ProgramName()});
  return identity;
}

}  // namespace heapsift
