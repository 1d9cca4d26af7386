// Decides whether the heap has really risen above its peak.
//
// The highest estimate ever seen would be the highest that the noise has
// reached. An estimate and the peak differ by noise only as far as the peak's
// samples have been replaced, so a rise must clear the noise of those that were
// freed. It can do so in two ways.
//
// A sudden rise does it in one estimate. A heap that only grows is thus
// followed exactly. Noise builds up amid frees, so a burst with few of them
// needs a smaller margin.
//
// A slow rise does it in a mean over the heap's turnover (busy_level.h), which
// has far less noise. The peak is then a moment at which the estimate stood at
// that mean, so that the sites of that moment add up to it.

#ifndef HEAPSIFT_PROFILER_TABLES_PEAK_JUDGE_H_
#define HEAPSIFT_PROFILER_TABLES_PEAK_JUDGE_H_

#include <atomic>
#include <cstdint>

#include "profiler/format/version2.h"
#include "profiler/tables/busy_level.h"

namespace heapsift {

// Lock-free. A race between threads shifts the threshold by a few samples.
// Every sample writes to it, so it shares its cache line with nothing.
class alignas(64) PeakJudge {
 public:
  constexpr PeakJudge() = default;

  // `serial` counts samples, and is known only modulo kSerials once stored.
  static constexpr uint64_t kSerials = BusyLevel::kSerials;

  // The heap just after a sample, in bytes.
  struct Heap {
    uint64_t serial;
    uint64_t estimate;
    uint64_t peak;
    // A part of the estimate of which we have not heard. All of it is certain.
    uint64_t in_lanes = 0;
  };

  void NoteAllocation(Weight weight, Heap heap) {
    if (IsCertain(weight)) certain_bytes_ += weight.bytes / Weight::kOne;
    burst_bytes_.store(burst_bytes_.load(std::memory_order_relaxed) +
                           weight.bytes / Weight::kOne,
                       std::memory_order_relaxed);
    if (heap.serial % BusyLevel::kSamplesPerReading == 0) NoteReading(heap);
  }
  // Uses no floating point, since free does not save the host's state.
  void NoteFree(Weight weight, uint64_t size, uint64_t serial,
                uint64_t last_serial);
  void NoteThinning(Weight before) {
    if (IsCertain(before)) certain_bytes_ -= before.bytes / Weight::kOne;
  }

  // For an estimate above the peak. `turnovers` is how often the process has
  // allocated its present heap. If it is real, the peak starts anew.
  bool Accept(Heap heap, uint64_t turnovers, Weight last);

  // For a peak that owes nothing to what came before.
  void Restart(Heap heap);

  // What is live in blocks that were sampled for certain, or nearly so.
  uint64_t certain_bytes() const {
    return certain_bytes_.load(std::memory_order_relaxed);
  }

  static bool IsCertain(Weight weight) {
    return weight.objects - Weight::kOne < Weight::kOne / 8 &&
           weight.bytes >= Weight::kOne << 12;
  }

 private:
  uint64_t Variance() const;
  void NoteReading(Heap heap);
  void NotePeak(Heap heap);
  bool IsSudden(Heap heap, uint64_t turnovers, Weight last) const;

  // Of the peak's samples. In units of 64 bytes, squared, as is the next.
  std::atomic<uint64_t> freed_variance_ = 0;
  // A slow rise leaves the heap as busy as it was before the new peak.
  std::atomic<uint64_t> earlier_variance_ = 0;
  // Allocated, less twice what was freed, and never under 0.
  std::atomic<uint64_t> burst_bytes_ = 0;
  std::atomic<uint64_t> serial_at_peak_ = 0;
  std::atomic<uint64_t> certain_bytes_ = 0;
  std::atomic<uint64_t> certain_bytes_at_peak_ = 0;
  BusyLevel level_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_PEAK_JUDGE_H_
