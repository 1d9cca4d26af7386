#ifndef HEAPSIFT_PROFILER_GUARDS_GUARD_PICKER_H_
#define HEAPSIFT_PROFILER_GUARDS_GUARD_PICKER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/arch.h"
#include "profiler/sampling/sampling_math.h"

namespace heapsift {

// One thread's choice of one allocation in N, whatever its size, with no count
// on the fast path: it shares the sampler's countdown of bytes. Picking bytes
// at 1/N makes a block a candidate with p >= 1/N, and (1/N)/p of those are
// taken.
class GuardPicker {
 public:
  constexpr GuardPicker() = default;

  // `elapsed` bytes were allocated between the last call and this allocation.
  bool Pick(uint64_t elapsed, size_t size, uint64_t every, Random& random) {
    if (every == 1) return true;
    if (bytes_until_pick_ == 0) {
      bytes_until_pick_ = random.BytesUntilPick(every);
    } else {
      bytes_until_pick_ -= std::min(elapsed, bytes_until_pick_ - 1);
    }
    if (size < bytes_until_pick_) {
      bytes_until_pick_ -= size;
      return false;
    }
    bytes_until_pick_ = random.BytesUntilPick(every);
    const ScopedDefaultFloatingPoint floating_point;
    const double candidacy =
        SampleProbability(static_cast<double>(size), every);
    return random.Uniform() * candidacy * static_cast<double>(every) <= 1;
  }

  // The countdown must expire within this many bytes.
  uint64_t bytes_until_pick() const { return bytes_until_pick_; }

 private:
  uint64_t bytes_until_pick_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_GUARDS_GUARD_PICKER_H_
