#ifndef HEAPSIFT_PROFILER_FAILURES_RATE_LIMIT_H_
#define HEAPSIFT_PROFILER_FAILURES_RATE_LIMIT_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace heapsift {

// Allows a burst of events, and then one for each period. Lock-free; all zeroes
// is unused.
class RateLimit {
 public:
  constexpr RateLimit() = default;

  bool Allow(int64_t now, int64_t period, int burst) {
    int64_t paid_until = paid_until_.load();
    do {
      if (paid_until > now + (burst - 1) * period) return false;
    } while (!paid_until_.compare_exchange_weak(
        paid_until, std::max(paid_until, now) + period));
    return true;
  }

 private:
  std::atomic<int64_t> paid_until_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FAILURES_RATE_LIMIT_H_
