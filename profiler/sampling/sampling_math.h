// Each byte is picked with probability 1/interval, so a block of `size` bytes
// is sampled with p = 1 - exp(-size/interval) and stands for 1/p blocks. The
// functions are our own so that the library need not load libm.

#ifndef HEAPSIFT_PROFILER_SAMPLING_SAMPLING_MATH_H_
#define HEAPSIFT_PROFILER_SAMPLING_SAMPLING_MATH_H_

#include <cstddef>
#include <cstdint>

#include "base/hash.h"
#include "profiler/format/common.h"

namespace heapsift {

// SplitMix64.
class Random {
 public:
  constexpr Random() = default;
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    state_ += kGoldenRatio;
    return Mix(state_);
  }

  // In (0, 1].
  double Uniform() {
    return static_cast<double>(static_cast<int64_t>(Next() >> 11) + 1) *
           0x1p-53;
  }

  // The position, counting from 1, of the next picked byte.
  uint64_t BytesUntilPick(uint64_t interval);
  // How many tries fail before one that has a chance of 1 in `odds` succeeds.
  uint64_t FailuresBeforeOneIn(uint32_t odds);

 private:
  uint64_t state_ = 0;
};

// -ln(fraction / 2^64), in units of 2^-32, for a fraction above 0. It is in
// integers because saving the host's floating-point state costs more than the
// rest of a draw.
uint64_t NegativeLog(uint64_t fraction);

// An interval of 1 means certainty. An empty block counts as one byte.
double SampleProbability(double size, uint64_t interval);

Weight SampleWeight(uint64_t size, double probability);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SAMPLING_SAMPLING_MATH_H_
