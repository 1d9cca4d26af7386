#include "profiler/tables/peak_judge.h"

#include <algorithm>
#include <bit>
#include <iterator>

namespace heapsift {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr uint64_t kUnit = 64;

// In standard deviations of the freed samples, by the number of bits in the
// turnovers. More turnovers give the noise more tries: the highest of n lies
// near sqrt(2 ln n), and the peak itself may have been 1.7 too low.
constexpr double kThresholds[] = {3.0, 3.3, 3.7, 4.0, 4.3, 4.6, 4.9,
                                  5.1, 5.3, 5.5, 5.7, 5.9, 6.1, 6.3,
                                  6.5, 6.7, 6.9, 7.1, 7.3, 7.5, 8.0};
// A heap that is replaced bit by bit gives the noise a try at every sample, so
// a rise that is no burst needs this much more, over a least threshold.
constexpr double kLeastBusyThreshold = 4.0;
constexpr double kBusyMargin = 1.3;
// A burst has at least so many samples, and makes up half of the rise.
constexpr uint64_t kBurstSamples = 24;
// A rise in large blocks is no noise, and need only be worth the rest's.
constexpr double kCertainThreshold = 2;

}  // namespace

void PeakJudge::NoteFree(Weight weight, uint64_t size, uint64_t serial,
                         uint64_t last_serial) {
  NoteThinning(weight);
  const uint64_t bytes = weight.bytes / Weight::kOne;
  const uint64_t burst = burst_bytes_.load(kRelaxed);
  burst_bytes_.store(burst - std::min(burst, 2 * bytes), kRelaxed);
  constexpr uint64_t kLargest = uint64_t{1} << 30;
  const uint64_t variance =
      (std::min(bytes, kLargest) / kUnit) *
      (std::min(bytes - std::min(bytes, size), kLargest) / kUnit);
  if (variance == 0) return;
  const uint64_t age = (last_serial - serial) % kSerials;
  level_.NoteFree(variance, age, last_serial);
  if (age >= last_serial - serial_at_peak_.load(kRelaxed)) {
    freed_variance_.fetch_add(variance, kRelaxed);
  }
}

uint64_t PeakJudge::Variance() const {
  return std::max(freed_variance_.load(kRelaxed),
                  earlier_variance_.load(kRelaxed));
}

void PeakJudge::NoteReading(Heap heap) {
  if (const uint64_t variance = Variance()) {
    level_.NoteReading(
        {heap.serial, heap.estimate / kUnit, heap.peak / kUnit, variance});
  }
}

bool PeakJudge::IsSudden(Heap heap, uint64_t turnovers, Weight last) const {
  const auto variance = static_cast<double>(Variance());
  const auto clears = [&](int64_t bytes, double deviations) {
    const double units = static_cast<double>(bytes) / kUnit / deviations;
    return bytes > 0 && units * units > variance;
  };
  // Or noise on top of a slow rise would pass for a sudden one.
  const uint64_t base = std::max(heap.peak, level_.recent() * kUnit);
  const uint64_t excess = heap.estimate - std::min(heap.estimate, base);
  const double threshold = kThresholds[std::min<size_t>(
      std::bit_width(turnovers), std::size(kThresholds) - 1)];
  const bool is_burst =
      burst_bytes_.load(kRelaxed) >=
      std::max(excess / 2, kBurstSamples * (last.bytes / Weight::kOne));
  const auto certain_rise = static_cast<int64_t>(
      certain_bytes() + heap.in_lanes - certain_bytes_at_peak_.load(kRelaxed));
  return clears(static_cast<int64_t>(excess),
                is_burst
                    ? threshold
                    : std::max(threshold, kLeastBusyThreshold) + kBusyMargin) ||
         clears(certain_rise, kCertainThreshold);
}

bool PeakJudge::Accept(Heap heap, uint64_t turnovers, Weight last) {
  if (const uint64_t variance = Variance()) {
    if (heap.estimate / kUnit <= level_.shown()) {
      earlier_variance_.store(variance, kRelaxed);
    } else if (IsSudden(heap, turnovers, last)) {
      earlier_variance_.store(0, kRelaxed);
      level_.Forget();
    } else {
      return false;
    }
    freed_variance_.store(0, kRelaxed);
  }
  NotePeak(heap);
  return true;
}

void PeakJudge::Restart(Heap heap) {
  freed_variance_.store(0, kRelaxed);
  earlier_variance_.store(0, kRelaxed);
  level_.Forget();
  NotePeak(heap);
}

void PeakJudge::NotePeak(Heap heap) {
  serial_at_peak_.store(heap.serial, kRelaxed);
  certain_bytes_at_peak_.store(certain_bytes() + heap.in_lanes, kRelaxed);
}

}  // namespace heapsift
