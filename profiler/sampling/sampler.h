#ifndef HEAPSIFT_PROFILER_SAMPLING_SAMPLER_H_
#define HEAPSIFT_PROFILER_SAMPLING_SAMPLER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/arch.h"
#include "profiler/sampling/sampling_math.h"

namespace heapsift {

// One thread's choice of which allocations to sample. All zeroes is the state
// of a new thread, whose first allocation takes the slow path. A signal handler
// that allocates, or jumps away, in the middle of a method spoils one draw at
// most.
class Sampler {
 public:
  // A thread takes the slow path, and so sees a new interval, at least this
  // often. So does every request that is too large to succeed.
  static constexpr uint64_t kLongestCountdown = 16 << 20;

  constexpr Sampler() = default;

  // One that no small allocation takes to the slow path.
  static Sampler FarFromSample() {
    Sampler sampler;
    sampler.countdown_ = kLongestCountdown;
    return sampler;
  }
  uint64_t countdown() const { return countdown_; }

  // The fast path. If it returns true, call Decide or Ignore.
  [[gnu::always_inline]] bool Charge(size_t size) {
    return SubtractReachesZero(countdown_, size);
  }

  // Settles the last Charge, and draws from `interval` from now on. Returns the
  // interval at which the allocation is a sample, or 0 if it is none.
  uint64_t Decide(size_t size, uint64_t interval);

  // The bytes charged between the last Decide and the last Charge, of `size`.
  // The bound holds even if a signal handler has allocated since.
  uint64_t Elapsed(size_t size) const {
    return std::min(armed_ - (countdown_ + size), armed_);
  }

  // Right after Decide: takes the slow path again within `bytes`.
  void ExpireWithin(uint64_t bytes) {
    armed_ = countdown_ = std::min(countdown_, bytes);
  }

  Random& random() { return random_; }

  // Takes back the last Charge.
  void Ignore(size_t size) { countdown_ += size; }

  // Takes effect at the next draw.
  void Seed(uint64_t seed) { random_ = Random(seed); }

  // Discards the pending draw. To keep estimates unbiased, the moment must not
  // depend on that draw.
  void Restart() {
    countdown_ = 0;
    armed_ = 0;
    interval_ = 0;
  }

 private:
  void Draw(uint64_t interval);

  uint64_t countdown_ = 0;
  // What the countdown started from.
  uint64_t armed_ = 0;
  // As of when the countdown started.
  uint64_t bytes_until_pick_ = 0;
  // What bytes_until_pick_ was drawn from; 0 if nothing is drawn.
  uint64_t interval_ = 0;
  Random random_;
};

inline constinit thread_local Sampler thread_sampler
    [[gnu::visibility("hidden")]];

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SAMPLING_SAMPLER_H_
