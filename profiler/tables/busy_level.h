// The level of a busy heap, found by averaging its estimate as it turns over.
//
// Time is counted in turns, and not by a clock: a turn ends once the samples
// that it began with have mostly been freed. So the noise of one turn is nearly
// independent of the last one's, however fast each part of the heap is
// replaced, and a mean over n turns has under 1/n of an estimate's variance.
//
// Such a mean shows a rise once it clears the peak by more than the highest of
// that noise should.

#ifndef HEAPSIFT_PROFILER_TABLES_BUSY_LEVEL_H_
#define HEAPSIFT_PROFILER_TABLES_BUSY_LEVEL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>

namespace heapsift {

// Lock-free. Whatever threads race, each mean lies among the estimates. Sizes
// are in any one unit, and variances in its square. Serials count samples.
class BusyLevel {
 public:
  // The age of a sample is known only modulo this.
  static constexpr uint64_t kSerials = 1 << 22;
  // Neighbouring estimates say the same, so it needs only one in so many.
  static constexpr uint64_t kSamplesPerReading = 4;

  struct Reading {
    uint64_t serial;
    uint64_t estimate;
    uint64_t peak;
    // Of the part of the heap that has turned over.
    uint64_t variance;
  };

  constexpr BusyLevel() = default;

  void NoteFree(uint64_t variance, uint64_t age, uint64_t serial) {
    if (age < serial - turn_serial_.load(kRelaxed)) return;
    freed_variance_.store(freed_variance_.load(kRelaxed) + variance, kRelaxed);
  }
  void NoteReading(const Reading& reading);
  // For a peak that came suddenly, of which the means know nothing.
  void Forget();

  // What the heap is shown to have risen to in its last turn; 0 if nothing.
  uint64_t shown() const { return shown_.load(kRelaxed); }
  // Where it has lately been, shown or not; 0 if that is not known.
  uint64_t recent() const {
    return turns_.load(kRelaxed) != 0
               ? static_cast<int64_t>(means_[0].load(kRelaxed))
               : 0;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // In turns. The first follows a brisk rise, and the second sees a small one.
  static constexpr uint64_t kWindows[] = {3, 16};

  void BeginTurn(const Reading& reading);
  void EndTurn(const Reading& reading);

  // As of the start of this turn.
  std::atomic<uint64_t> turn_serial_ = 0;
  std::atomic<uint64_t> turn_estimate_ = 0;
  std::atomic<uint64_t> turn_variance_ = 0;
  // Of the samples that it began with.
  std::atomic<uint64_t> freed_variance_ = 0;
  std::atomic<double> turn_mean_ = 0;
  std::atomic<uint64_t> shown_ = 0;
  std::atomic<uint64_t> turns_ = 0;
  std::atomic<double> means_[std::size(kWindows)] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_BUSY_LEVEL_H_
