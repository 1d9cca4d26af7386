#ifndef HEAPSIFT_PROFILER_PROCESS_BUSY_H_
#define HEAPSIFT_PROFILER_PROCESS_BUSY_H_

#include <atomic>
#include <utility>

namespace heapsift {

// Marks this thread as in the profiler. What a signal handler, an unwinding
// library or a function that the host interposes allocates meanwhile is not
// sampled.
class BusyScope {
 public:
  BusyScope() : was_busy_(std::exchange(busy_, true)) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  BusyScope(const BusyScope&) = delete;
  BusyScope& operator=(const BusyScope&) = delete;
  ~BusyScope() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    busy_ = was_busy_;
  }

  static bool IsActive() { return busy_; }

 private:
  static inline constinit thread_local bool busy_ = false;

  bool was_busy_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_BUSY_H_
