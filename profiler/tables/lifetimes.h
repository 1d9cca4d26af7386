// Times a sample from its birth to its end.
//
// A slot has its birth twice: in ticks, and in 32 bits of a fine clock. Those
// wrap long after the last bucket begins, and the ticks tell that they have.

#ifndef HEAPSIFT_PROFILER_TABLES_LIFETIMES_H_
#define HEAPSIFT_PROFILER_TABLES_LIFETIMES_H_

#include <cstddef>
#include <cstdint>

#include "base/atomic_words.h"
#include "profiler/format/version2.h"

namespace heapsift {

// A free that a hook has seen.
struct BlockEnd {
  int64_t monotonic_nanos = 0;
  bool is_coarse = false;  // That clock.
  bool is_temporary = false;
};

inline constexpr int64_t kNanosPerFineTick = 64;

constexpr uint32_t FineTickAt(int64_t monotonic_nanos) {
  return static_cast<uint64_t>(monotonic_nanos) / kNanosPerFineTick;
}

// The position in SiteLifetimes at which the sample in `slot` counts.
inline size_t LifetimeOf(const v2::SampleSlot& slot, const BlockEnd& end) {
  using Lifetimes = v2::SiteLifetimes;
  constexpr size_t kLast = Lifetimes::kBuckets - 1;
  constexpr int32_t kTicksThatFit =
      INT32_MAX * kNanosPerFineTick / kNanosPerTick;
  const auto tick = static_cast<uint32_t>(end.monotonic_nanos / kNanosPerTick);
  if (static_cast<int32_t>(tick - Load(slot.birth).tick) >= kTicksThatFit)
    return kLast;
  // Negative if the clock has turned coarse since the birth.
  const int64_t nanos = static_cast<int32_t>(FineTickAt(end.monotonic_nanos) -
                                             Load(slot.fine_birth)) *
                        kNanosPerFineTick;
  if (end.is_coarse && nanos < Lifetimes::kBriefNanos) return Lifetimes::kBrief;
  size_t bucket = 0;
  for (int64_t limit = Lifetimes::kFirstEndNanos;
       bucket < kLast && nanos >= limit; limit *= 10) {
    ++bucket;
  }
  return bucket;
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_LIFETIMES_H_
