#ifndef HEAPSIFT_PROFILER_DUMPS_DUMP_SCHEDULE_H_
#define HEAPSIFT_PROFILER_DUMPS_DUMP_SCHEDULE_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/options.h"
#include "profiler/dumps/dump_reason.h"
#include "profiler/format/header.h"

namespace heapsift {

// Decides when to dump unasked, one dump at a time. Lock-free.
class DumpSchedule {
 public:
  constexpr DumpSchedule() = default;

  // Counts from `totals` and `now`. Under gperftools' defaults, a dump for one
  // reason also restarts the count for the others.
  void Restart(const Options& options, bool gperftools_defaults,
               const HeapTotals& totals, int64_t now);

  bool is_on() const { return is_on_.load(std::memory_order_relaxed); }
  bool watches_frees() const {
    return freed_.step.load(std::memory_order_relaxed) != 0;
  }
  bool IsDue(const HeapTotals& totals, int64_t now) const;

  // The reason for a dump that is due, and is now the caller's to write. Follow
  // one with Finish.
  std::optional<DumpReason> Claim(const HeapTotals& totals, int64_t now);
  void Finish(DumpReason reason, int64_t now);

 private:
  struct Trigger {
    // The level may fall.
    bool IsReached(uint64_t level) const {
      const uint64_t by = step.load();
      return by != 0 && static_cast<int64_t>(level - last.load()) >=
                            static_cast<int64_t>(by);
    }

    std::atomic<uint64_t> step = 0;  // 0 for never.
    std::atomic<uint64_t> last = 0;
  };

  std::optional<DumpReason> Reason(const HeapTotals& totals, int64_t now) const;

  std::atomic<bool> is_on_ = false;
  std::atomic<bool> restart_together_ = false;
  Trigger allocated_;
  Trigger freed_;
  Trigger growth_;
  Trigger time_;
  // While a dump is being written, the time at which we give up on it.
  std::atomic<int64_t> claimed_until_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_DUMP_SCHEDULE_H_
