#ifndef HEAPSIFT_PROFILER_THREAD_STATE_H_
#define HEAPSIFT_PROFILER_THREAD_STATE_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "profiler/errors/guard_picker.h"
#include "profiler/sampling/sampler.h"

namespace heapsift {

struct ThreadState {
  Sampler sampler;
  GuardPicker guard_picker;
  // ProcessStartNanos when the sampler was seeded.
  int64_t seeded_for = 0;
  // In the profiler. What a signal handler or an unwinding library allocates
  // meanwhile is not sampled.
  bool busy = false;
};

inline constinit thread_local ThreadState thread_state
    [[gnu::visibility("hidden")]];

class BusyScope {
 public:
  BusyScope() : was_busy_(std::exchange(thread_state.busy, true)) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  BusyScope(const BusyScope&) = delete;
  BusyScope& operator=(const BusyScope&) = delete;
  ~BusyScope() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_state.busy = was_busy_;
  }

 private:
  bool was_busy_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_THREAD_STATE_H_
