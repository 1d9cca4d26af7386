#include "profiler/tables/busy_level.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace heapsift {
namespace {

// Of the variance, the share whose samples a turn must free.
constexpr double kTurnShare = 0.75;
// A turn in which the heap, or the part that turns over, grows by more than
// this factor says nothing of a level.
constexpr double kMostGrowth = 1.25;
// Of an estimate's variance, what is left in its mean over one turn, if blocks
// are replaced at random. Replacing them in order leaves about as much.
constexpr double kVarianceOfTurn = 0.7;

double Real(uint64_t value) {
  return static_cast<double>(static_cast<int64_t>(value));
}

// In standard errors, squared. The highest of n tries lies near sqrt(2 ln n).
double SquaredMargin(uint64_t tries) {
  return 2 * std::numbers::ln2 * Real(std::bit_width(tries));
}

}  // namespace

void BusyLevel::NoteReading(const Reading& reading) {
  const uint64_t samples = reading.serial - turn_serial_.load(kRelaxed);
  if (samples >= kSerials ||
      Real(reading.estimate) >
          kMostGrowth * Real(turn_estimate_.load(kRelaxed)) ||
      Real(reading.variance) >
          kMostGrowth * Real(turn_variance_.load(kRelaxed))) {
    return BeginTurn(reading);
  }
  const double mean = turn_mean_.load(kRelaxed);
  turn_mean_.store(mean + (Real(reading.estimate) - mean) /
                              Real(1 + samples / kSamplesPerReading),
                   kRelaxed);
  if (Real(freed_variance_.load(kRelaxed)) >=
      kTurnShare * Real(reading.variance)) {
    EndTurn(reading);
  }
}

void BusyLevel::BeginTurn(const Reading& reading) {
  turn_serial_.store(reading.serial, kRelaxed);
  turn_estimate_.store(reading.estimate, kRelaxed);
  turn_variance_.store(reading.variance, kRelaxed);
  freed_variance_.store(0, kRelaxed);
  turn_mean_.store(Real(reading.estimate), kRelaxed);
}

void BusyLevel::EndTurn(const Reading& reading) {
  const double turn_mean = turn_mean_.load(kRelaxed);
  // Only one thread may count the turn.
  if (freed_variance_.exchange(0, kRelaxed) == 0) return;
  BeginTurn(reading);
  const uint64_t turns = turns_.fetch_add(1, kRelaxed);
  const double peak = Real(reading.peak);
  double shown = 0;
  for (size_t i = 0; i < std::size(kWindows); ++i) {
    const double window = Real(kWindows[i]);
    const double last = turns != 0 ? means_[i].load(kRelaxed) : peak;
    const double mean = last + (turn_mean - last) / window;
    means_[i].store(mean, kRelaxed);
    const double squared_error =
        kVarianceOfTurn * Real(reading.variance) / window;
    if (mean > peak && (mean - peak) * (mean - peak) >
                           SquaredMargin(turns / kWindows[i]) * squared_error) {
      shown = std::max(shown, mean);
    }
  }
  shown_.store(static_cast<int64_t>(shown), kRelaxed);
}

void BusyLevel::Forget() {
  turns_.store(0, kRelaxed);
  shown_.store(0, kRelaxed);
  // The next reading then begins a turn.
  turn_variance_.store(0, kRelaxed);
}

}  // namespace heapsift
