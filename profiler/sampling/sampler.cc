#include "profiler/sampling/sampler.h"

#include <algorithm>

namespace heapsift {

void Sampler::Draw(uint64_t interval) {
  interval_ = interval;
  if (interval == 0) {
    bytes_until_pick_ = UINT64_MAX;
  } else {
    bytes_until_pick_ = interval == 1 ? 0 : random_.BytesUntilPick(interval);
  }
}

uint64_t Sampler::Decide(size_t size, uint64_t interval) {
  if (interval_ == 0) {
    Draw(interval);
  } else {
    bytes_until_pick_ -= std::min(Elapsed(size), bytes_until_pick_);
  }
  // The allocation is judged by the draw that it ran into, whatever the
  // interval is now: dropping that draw would drop its samples only.
  const uint64_t sampled_at = size >= bytes_until_pick_ ? interval_ : 0;
  if (sampled_at != 0 || interval != interval_) {
    Draw(interval);
  } else if (interval_ != 0) {
    bytes_until_pick_ -= size;
  }
  armed_ = countdown_ = std::min(bytes_until_pick_, kLongestCountdown);
  return sampled_at;
}

}  // namespace heapsift
