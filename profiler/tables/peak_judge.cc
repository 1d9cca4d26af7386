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

}  // namespace

void PeakJudge::NoteFree(Weight weight, uint64_t size, uint64_t serial,
                         uint64_t last_serial) {
  NoteThinning(weight);
  const uint64_t bytes = weight.bytes / Weight::kOne;
  const uint64_t burst = burst_bytes_.load(kRelaxed);
  burst_bytes_.store(burst - std::min(burst, 2 * bytes), kRelaxed);
  const uint64_t age = (last_serial - serial) % kSerials;
  if (age < last_serial - serial_at_peak_.load(kRelaxed)) return;
  constexpr uint64_t kLargest = uint64_t{1} << 30;
  const uint64_t variance =
      (std::min(bytes, kLargest) / kUnit) *
      (std::min(bytes - std::min(bytes, size), kLargest) / kUnit);
  if (variance != 0) freed_variance_.fetch_add(variance, kRelaxed);
}

bool PeakJudge::Accept(uint64_t excess, uint64_t turnovers, uint64_t serial,
                       Weight last) {
  const uint64_t variance = freed_variance_.load(kRelaxed);
  const uint64_t certain = certain_bytes();
  if (variance != 0) {
    const auto clears = [&](int64_t bytes, double deviations) {
      const double units = static_cast<double>(bytes) / kUnit / deviations;
      return bytes > 0 && units * units > static_cast<double>(variance);
    };
    const size_t bits =
        std::min<size_t>(std::bit_width(turnovers), std::size(kThresholds) - 1);
    const bool is_burst =
        burst_bytes_.load(kRelaxed) >=
        std::max(excess / 2, 24 * (last.bytes / Weight::kOne));
    // A heap that is replaced bit by bit gives the noise a try at every sample.
    const double deviations =
        is_burst ? kThresholds[bits] : std::max(kThresholds[bits], 4.0) + 1.3;
    // A rise in large blocks is no noise, and need only be worth the rest's.
    const auto certain_rise =
        static_cast<int64_t>(certain - certain_bytes_at_peak_.load(kRelaxed));
    if (!clears(static_cast<int64_t>(excess), deviations) &&
        !clears(certain_rise, 2))
      return false;
    freed_variance_.store(0, kRelaxed);
  }
  serial_at_peak_.store(serial, kRelaxed);
  certain_bytes_at_peak_.store(certain, kRelaxed);
  return true;
}

}  // namespace heapsift
