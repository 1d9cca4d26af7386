#include "profiler/process_tables.h"

#include <algorithm>

#include "base/system.h"
#include "profiler/profiler.h"

namespace heapsift {

constinit ProcessTables process_tables;

uint32_t ProcessTables::BeginGeneration() {
  return tables_.BeginGeneration(ClockNanos(CLOCK_MONOTONIC));
}

void ProcessTables::DeferFree(uintptr_t address) {
  const size_t index = deferred_free_count_.fetch_add(1);
  if (index < kMostDeferredFrees) deferred_frees_[index].store(address);
  has_deferred_work_.store(true);
}

void ProcessTables::SetInterval(uint64_t interval) {
  interval_.store(interval);
  ApplyNowIfPossible();
}

void ProcessTables::ScheduleDumps(bool gperftools_defaults) {
  reschedule_.store(gperftools_defaults ? Reschedule::kGperftoolsDefaults
                                        : Reschedule::kOwnDefaults);
  ApplyNowIfPossible();
}

void ProcessTables::ApplyNowIfPossible() {
  has_deferred_work_.store(true);
  if (!LockedByThisThread()) Lock();
}

void ProcessTables::DoDeferredWork() {
  const ScopedSignalBlock block(~kSynchronousSignals);
  has_deferred_work_.store(false);
  const size_t count = deferred_free_count_.exchange(0);
  for (size_t i = 0; i < std::min(count, kMostDeferredFrees); ++i) {
    tables_.Remove(deferred_frees_[i].load());
  }
  if (count > kMostDeferredFrees) {
    tables_.CountMissedSamples(count - kMostDeferredFrees);
  }
  ApplyInterval();
  if (const Reschedule how = reschedule_.exchange(Reschedule::kNo);
      how != Reschedule::kNo) {
    ApplySchedule(how == Reschedule::kGperftoolsDefaults);
  }
}

void ProcessTables::ApplyInterval() {
  SamplingSettings settings = tables_.log().header().settings;
  const int64_t now = ClockNanos(CLOCK_MONOTONIC);
  if (settings.paused_since_monotonic != 0) {
    settings.paused_nanos += now - settings.paused_since_monotonic;
  }
  settings.interval = interval_.load();
  settings.paused_since_monotonic = settings.interval == 0 ? now : 0;
  tables_.log().UpdateHeader(&RecordsHeader::settings, settings);
}

void ProcessTables::ApplySchedule(bool gperftools_defaults) {
  const Options& options = ProfilerOptions();
  const DumpTriggers triggers = {
      .allocated_bytes =
          options.dump_allocated.value_or(gperftools_defaults ? 1 << 30 : 0),
      .freed_bytes = options.dump_freed,
      .growth_bytes =
          options.dump_growth.value_or(gperftools_defaults ? 100 << 20 : 0),
      .every_nanos = static_cast<int64_t>(options.dump_every_nanos),
      .restart_together = gperftools_defaults};
  schedule_ = DumpSchedule(triggers, tables_.log().header().totals,
                           ClockNanos(CLOCK_MONOTONIC_COARSE));
}

}  // namespace heapsift
