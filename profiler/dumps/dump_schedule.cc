#include "profiler/dumps/dump_schedule.h"

#include <algorithm>

#include "base/system.h"

namespace heapsift {
namespace {

// A thread that is suspended in a dump must not end all dumps.
constexpr int64_t kLongestDump = 600 * kNanosPerSecond;

uint64_t FreedBytes(const HeapTotals& totals) {
  return totals.allocated_bytes - totals.live_bytes;
}

}  // namespace

void DumpSchedule::Restart(const Options& options, bool gperftools_defaults,
                           const HeapTotals& totals, int64_t now) {
  allocated_.last = totals.allocated_bytes;
  freed_.last = FreedBytes(totals);
  growth_.last = totals.live_bytes;
  time_.last = now;
  allocated_.step =
      options.dump_allocated.value_or(gperftools_defaults ? 1 << 30 : 0);
  freed_.step = options.dump_freed;
  growth_.step =
      options.dump_growth.value_or(gperftools_defaults ? 100 << 20 : 0);
  time_.step = options.dump_every_nanos;
  restart_together_ = gperftools_defaults;
  claimed_until_ = 0;
  is_on_ = (allocated_.step | freed_.step | growth_.step | time_.step) != 0;
}

std::optional<DumpReason> DumpSchedule::Reason(const HeapTotals& totals,
                                               int64_t now) const {
  if (allocated_.IsReached(totals.allocated_bytes)) {
    return DumpReason::kAllocated;
  }
  if (freed_.IsReached(FreedBytes(totals))) return DumpReason::kFreed;
  if (growth_.IsReached(totals.live_bytes)) return DumpReason::kGrowth;
  if (time_.IsReached(now)) return DumpReason::kTime;
  return std::nullopt;
}

bool DumpSchedule::IsDue(const HeapTotals& totals, int64_t now) const {
  return claimed_until_.load() <= now && Reason(totals, now).has_value();
}

std::optional<DumpReason> DumpSchedule::Claim(const HeapTotals& totals,
                                              int64_t now) {
  int64_t until = claimed_until_.load();
  if (until > now ||
      !claimed_until_.compare_exchange_strong(until, now + kLongestDump)) {
    return std::nullopt;
  }
  const std::optional<DumpReason> reason = Reason(totals, now);
  if (!reason) {
    claimed_until_ = 0;
  } else if (reason != DumpReason::kTime || restart_together_) {
    allocated_.last = totals.allocated_bytes;
    freed_.last = FreedBytes(totals);
    growth_.last = std::max(growth_.last.load(), totals.live_bytes);
  }
  return reason;
}

void DumpSchedule::Finish(DumpReason reason, int64_t now) {
  // From the end of the dump, so that one that takes longer than the period
  // cannot starve the program.
  if (reason == DumpReason::kTime) time_.last = now;
  claimed_until_ = 0;
}

}  // namespace heapsift
