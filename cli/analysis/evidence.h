// What the ledger shows of how some sites came to hold their memory. Times are
// seconds since the process started.

#ifndef HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
#define HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "cli/analysis/reading.h"

namespace heapsift::cli {

struct Evidence {
  // What is still in use of that which was born in one tick.
  struct Birth {
    double time = 0;
    double bytes = 0;
    double variance = 0;
    uint64_t samples = 0;
  };
  struct Level {
    double time = 0;
    double bytes = 0;
  };
  // One site that has a history.
  struct Track {
    // What it held, and how much of that has been freed since. In order, and
    // the last is of the present.
    std::vector<Level> held;
    std::vector<Level> lost;
    double freed = 0;
  };

  // Still in use, of what was born before `time`.
  double SurvivorsBefore(double time) const;
  // In use at `time` but freed since, as far as the tracks show.
  double LostAt(double time) const;
  double HeldAt(double time) const {
    return SurvivorsBefore(time) + LostAt(time);
  }

  double now = 0;
  double interval = 0;
  std::vector<Birth> births;  // In order.
  std::vector<double> sums;   // Of the births' bytes, up to and with each.
  std::vector<Track> tracks;
  double freed = 0;  // Ever, by all of the sites.
  double largest_block = 0;
};

// Between two levels it takes a straight line, and before the first it is flat.
double LevelAt(std::span<const Evidence::Level> levels, double time);

// Gathers evidence in time that depends only on the sites asked for.
class EvidenceIndex {
 public:
  explicit EvidenceIndex(const Reading& reading);

  Evidence Of(std::span<const uint32_t> sites) const;
  // Of the whole heap. Empty for a service, and for a small or young process.
  const std::vector<Evidence::Level>& heap() const { return heap_; }

 private:
  double SecondsAt(int64_t nanos) const {
    return SecondsAfterStart(reading_, nanos);
  }

  const Reading& reading_;
  std::vector<std::vector<Evidence::Birth>> births_;  // By site, and in order.
  std::vector<std::vector<Evidence::Level>> histories_;
  std::vector<double> largest_blocks_;
  std::vector<Evidence::Level> heap_;
};

// Without a look at the process, this leaves out what most likely costs
// nothing: reserved addresses, and threads that need no join.
bool CountsAsHeld(const Reading& reading, const Snapshot::Region& region);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
