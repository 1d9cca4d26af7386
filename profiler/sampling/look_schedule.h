// When to ask the kernel about the process's memory, which we call a look.
//
// Looks are regular from the age of a second. A process that swells in a moment
// and then sleeps, or is killed, would be seen too early by those. So a notable
// rise since the last look earns an extra one, out of a small allowance. One
// that finds a new high is free: each such high is a share above the last, so a
// life has few.

#ifndef HEAPSIFT_PROFILER_SAMPLING_LOOK_SCHEDULE_H_
#define HEAPSIFT_PROFILER_SAMPLING_LOOK_SCHEDULE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/system.h"

namespace heapsift {

// All zeroes is its first state. Any thread may ask, but only one at a time may
// call Start or NoteLook. Times are monotonic, in nanoseconds.
class LookSchedule {
 public:
  struct Occasion {
    int64_t now;
    // Without a block that has only just been allocated, and has no pages yet.
    uint64_t heap;
  };

  static constexpr int64_t kFirstLookAge = kNanosPerSecond;
  static constexpr int64_t kPeriod = kNanosPerSecond;
  // The young have little history, and so look twice as often.
  static constexpr int64_t kYouth = 60 * kNanosPerSecond;
  // A notable rise is this part of RSS or of the heap, and has a least size.
  static constexpr uint64_t kNotablePart = 16;
  static constexpr uint64_t kLeastNotableRise = 4 << 20;
  static constexpr int64_t kExtraLooks = 16;
  static constexpr int64_t kTimeToEarnExtraLook = 2 * kNanosPerSecond;

  void Start(int64_t birth, uint64_t inherited_heap);

  // For memory that the heap's estimate leaves out.
  void NoteOtherGrowth(uint64_t bytes) { other_growth_ += bytes; }

  bool IsDue(Occasion occasion) const {
    return occasion.now >= regular_due_.load(kRelaxed) ||
           (HasRisen(occasion.heap, 1) && MayLookEarly(occasion));
  }
  // Whether the last look still tells roughly how things are.
  bool IsFresh(Occasion occasion) const {
    return has_answer_.load(kRelaxed) &&
           occasion.now < regular_due_.load(kRelaxed) &&
           !HasRisen(occasion.heap, 2);
  }

  // `resident` is 0 if the look has failed.
  void NoteLook(Occasion occasion, uint64_t resident);

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  static uint64_t NotableRiseOver(uint64_t bytes) {
    return std::max(bytes / kNotablePart, kLeastNotableRise);
  }
  bool HasRisen(uint64_t heap, uint64_t notable_rises) const {
    return heap + other_growth_.load(kRelaxed) >=
           heap_at_look_.load(kRelaxed) +
               notable_rises * notable_rise_.load(kRelaxed);
  }
  bool MayLookEarly(Occasion occasion) const;

  std::atomic<int64_t> regular_due_ = 0;
  std::atomic<bool> has_answer_ = false;
  std::atomic<uint64_t> heap_at_look_ = 0;
  std::atomic<uint64_t> notable_rise_ = 0;
  std::atomic<uint64_t> other_growth_ = 0;  // Since the last look.
  // When the allowance of extra looks will be whole again.
  std::atomic<int64_t> allowance_whole_ = 0;
  // What counts as a new high.
  std::atomic<uint64_t> high_heap_ = 0;
  uint64_t high_resident_ = 0;
  int64_t birth_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SAMPLING_LOOK_SCHEDULE_H_
