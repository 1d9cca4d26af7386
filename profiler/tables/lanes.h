// Keeps threads that take many samples off each other's cache lines.
//
// A thread takes about one sample for each interval of bytes, and so too few to
// get in another's way. Only blocks so large that each is a sample can come as
// fast as the allocator serves them. A thread that does that moves into a lane:
// it gets sites of its own, and those count in totals of their own. Whoever
// wants the heap's totals adds the lanes to the common ones.

#ifndef HEAPSIFT_PROFILER_TABLES_LANES_H_
#define HEAPSIFT_PROFILER_TABLES_LANES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "profiler/format/version2.h"

namespace heapsift {

// 0 stands for the common sites and totals.
using Lane = uint8_t;

// Where the calling thread keeps what need not be shared.
class OwnShard {
 public:
  // Threads take turns at them.
  static constexpr uint8_t kCount = 16;
  // Below this rate, waiting for shared lines takes under 1% of a thread's
  // time.
  static constexpr uint32_t kSamplesInBusyTick = 1000;

  static size_t Number() {
    if (number_ == kCount) [[unlikely]] {
      number_ = threads_++ % kCount;
    }
    return number_;
  }

  // Call once for each sample that was certain to be taken.
  static Lane LaneForCertainSample(uint32_t tick) {
    if (tick != tick_) [[unlikely]] {
      tick_ = tick;
      samples_in_tick_ = 0;
    }
    if (samples_in_tick_ < kSamplesInBusyTick) {
      ++samples_in_tick_;
      return 0;
    }
    return threads_.load(std::memory_order_relaxed) > 1
               ? 1 + Number() % v2::kLanes
               : 0;
  }

 private:
  static inline constinit std::atomic<uint64_t> threads_ = 0;
  static inline constinit thread_local uint8_t number_ = kCount;
  static inline constinit thread_local uint32_t tick_ = 0;
  static inline constinit thread_local uint32_t samples_in_tick_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_LANES_H_
