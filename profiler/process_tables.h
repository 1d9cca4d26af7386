// The tables of this process, and the lock that orders changes to them.

#ifndef HEAPSIFT_PROFILER_PROCESS_TABLES_H_
#define HEAPSIFT_PROFILER_PROCESS_TABLES_H_

#include <atomic>
#include <cstdint>

#include "base/lock.h"
#include "profiler/dumps/dump_schedule.h"
#include "profiler/process_local.h"
#include "profiler/tables/heap_tables.h"
#include "profiler/thread_state.h"

namespace heapsift {

// A signal handler may interrupt the lock's holder and then free a block or
// change a setting. It cannot wait, so it leaves the work to the next holder.
class ProcessTables {
 public:
  class Locked {
   public:
    explicit Locked(ProcessTables& owner) : owner_(owner) {
      if (owner.has_deferred_work_.load(std::memory_order_relaxed))
          [[unlikely]] {
        owner.DoDeferredWork();
      }
    }
    HeapTables* operator->() const { return &owner_.tables_; }
    DumpSchedule& schedule() const { return owner_.schedule_; }

   private:
    BusyScope busy_;
    LockHolder holder_{process_local.tables_lock};
    ProcessTables& owner_;
  };

  constexpr ProcessTables() = default;

  Locked Lock() { return Locked(*this); }
  static bool LockedByThisThread() {
    return process_local.tables_lock.HeldByThisThread();
  }

  // All that follows is async-signal-safe.

  const HeapTables& unlocked() const { return tables_; }
  uint32_t BeginGeneration();

  // The address leaves the tables before it can enter them again.
  void DeferFree(uintptr_t address);

  uint64_t interval() const {
    return interval_.load(std::memory_order_relaxed);
  }
  void SetInterval(uint64_t interval);
  void ScheduleDumps(bool gperftools_defaults);

 private:
  enum class Reschedule : uint8_t { kNo, kOwnDefaults, kGperftoolsDefaults };
  static constexpr size_t kMostDeferredFrees = 64;

  void ApplyNowIfPossible();
  void DoDeferredWork();
  void ApplyInterval();
  void ApplySchedule(bool gperftools_defaults);

  HeapTables tables_;
  DumpSchedule schedule_;
  // Apart from the lines that each sample writes.
  alignas(64) std::atomic<uint64_t> interval_ = 0;
  std::atomic<bool> has_deferred_work_ = false;
  std::atomic<Reschedule> reschedule_ = Reschedule::kNo;
  std::atomic<size_t> deferred_free_count_ = 0;
  std::atomic<uintptr_t> deferred_frees_[kMostDeferredFrees] = {};
};

extern constinit ProcessTables process_tables [[gnu::visibility("hidden")]];

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_TABLES_H_
