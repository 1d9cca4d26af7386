// Who calls the allocator, and how long the blocks live.

#ifndef HEAPSIFT_CLI_ANALYSIS_CHURN_H_
#define HEAPSIFT_CLI_ANALYSIS_CHURN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cli/analysis/explanation.h"
#include "cli/analysis/fit.h"

namespace heapsift::cli {

// Two standard deviations.
inline double ErrorOf(const Estimate& estimate) {
  return 2 * estimate.deviation;
}

// What has been asked of the allocator.
struct Traffic {
  Estimate calls;
  Estimate bytes;
};

// A stretch of lifetimes, in seconds. The last has no end.
struct LifetimeRange {
  double from = 0;
  std::optional<double> to;
};
// `position` is that of a bucket, or Lifetimes::kBrief.
LifetimeRange RangeOf(size_t position);

// Of some sites, since their process started. Each call made a block, which has
// ended where that was seen, is in use, or has ended unseen.
struct Churn {
  explicit Churn(std::span<const Row> rows);

  double Ended() const;
  double Unseen() const;
  // The share of the blocks that their thread freed or resized before it
  // allocated anything else. Empty if most ends were not seen.
  std::optional<Estimate> TemporaryShare() const;
  // By when half of the blocks had ended, with those in use outliving all
  // others. The range allows for sampling, and for ends that were not timed.
  LifetimeRange MedianRange() const;
  // The best guess. Empty if those ends could move it to another bucket, or if
  // it lies in the last.
  std::optional<double> MedianSeconds() const;
  // Of the samples that its shares rest on. 0 if they are exact.
  double InverseOfSamples() const;

  Traffic traffic;
  std::array<double, Lifetimes::kCounts> lifetimes = {};
  double in_use = 0;
};

enum class Ranking : uint8_t { kByCalls, kByBytes };

// What the sites had allocated at one look. It keeps nothing of the capture.
class EarlierLook {
 public:
  EarlierLook(const Capture& capture, std::span<const Row> rows);

  // `later` is of the same processes, and its rows were chosen alike.
  double SecondsUntil(const Capture& later) const;
  absl::flat_hash_map<const Site*, Amount> AllocatedSince(
      const Explanation& later) const;

 private:
  struct OfProcess {
    uint64_t last_site_id = 0;
    Amount total;
    absl::flat_hash_map<uint64_t, Amount> by_site;
  };

  int64_t monotonic_nanos_;
  std::map<Process::Key, OfProcess> processes_;
};

struct BusyLine {
  Finding finding;
  Churn churn;
  Traffic counted;  // In the time that the ranking is of.
};

struct BusyLines {
  // Ranks by what has happened since `earlier`, and without that by all.
  BusyLines(const Explanation& explanation, Ranking ranking,
            const EarlierLook* earlier = nullptr);

  const Estimate& RankedOf(const Traffic& traffic) const {
    return ranking == Ranking::kByCalls ? traffic.calls : traffic.bytes;
  }

  // Whether a line with no sample at all may be ahead of the first.
  bool MayMissBusiest() const;

  const Ranking ranking;
  const bool is_recent;
  // That the counts took. Empty if that is not known, as for a forked child,
  // whose counts begin with its parent's.
  std::optional<double> seconds;
  std::vector<BusyLine> lines;  // The busiest first.
  Traffic total;
  // What a line may ask for, in the ranked unit, and still have no sample.
  double unseen = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_CHURN_H_
