#ifndef HEAPSIFT_PROFILER_DUMPS_DUMP_SCHEDULE_H_
#define HEAPSIFT_PROFILER_DUMPS_DUMP_SCHEDULE_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "profiler/dumps/dump_reason.h"
#include "profiler/records.h"

namespace heapsift {

// When to dump unasked. 0 switches a trigger off.
struct DumpTriggers {
  uint64_t allocated_bytes = 0;
  uint64_t freed_bytes = 0;
  uint64_t growth_bytes = 0;
  int64_t every_nanos = 0;
  // As in gperftools, a dump for one reason restarts the count for the others.
  bool restart_together = false;
};

// Tests the triggers at each sample. One thread at a time.
class DumpSchedule {
 public:
  constexpr DumpSchedule() = default;
  DumpSchedule(const DumpTriggers& triggers, const HeapTotals& totals,
               int64_t now)
      : triggers_(triggers),
        enabled_((triggers.allocated_bytes | triggers.freed_bytes |
                  triggers.growth_bytes | triggers.every_nanos) != 0),
        last_(Read(totals)),
        last_time_(now) {}

  // The reason for a dump that is now due, if one is.
  std::optional<DumpReason> TakeDue(const HeapTotals& totals) {
    return enabled_ ? Test(Read(totals), totals.last_sample_monotonic_nanos)
                    : std::nullopt;
  }

  // Counts the period from the end of a dump, so that one that takes longer
  // than the period cannot starve the program.
  void RestartClock(int64_t now) { last_time_ = now; }

 private:
  struct Levels {
    uint64_t allocated = 0;
    uint64_t freed = 0;
    uint64_t live = 0;
  };

  static Levels Read(const HeapTotals& totals) {
    const uint64_t live = totals.live_bytes / Weight::kOne;
    return {totals.allocated_bytes, totals.allocated_bytes - live, live};
  }

  // The counters may wrap, and `live` may fall.
  static bool HasRisen(uint64_t from, uint64_t to, uint64_t by) {
    return by != 0 &&
           static_cast<int64_t>(to - from) >= static_cast<int64_t>(by);
  }

  std::optional<DumpReason> Test(const Levels& levels, int64_t now) {
    std::optional<DumpReason> reason;
    bool restart_levels = true;
    if (HasRisen(last_.allocated, levels.allocated,
                 triggers_.allocated_bytes)) {
      reason = DumpReason::kAllocated;
    } else if (HasRisen(last_.freed, levels.freed, triggers_.freed_bytes)) {
      reason = DumpReason::kFreed;
    } else if (HasRisen(last_.live, levels.live, triggers_.growth_bytes)) {
      reason = DumpReason::kGrowth;
    } else if (HasRisen(last_time_, now, triggers_.every_nanos)) {
      reason = DumpReason::kTime;
      last_time_ = now;
      restart_levels = triggers_.restart_together;
    }
    if (reason && restart_levels) {
      last_ = {levels.allocated, levels.freed,
               std::max(last_.live, levels.live)};
    }
    return reason;
  }

  DumpTriggers triggers_;
  bool enabled_ = false;
  Levels last_;
  int64_t last_time_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_DUMP_SCHEDULE_H_
