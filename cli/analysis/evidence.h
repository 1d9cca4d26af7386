// What the ledgers show of how some sites came to hold their memory. Times are
// seconds since the capture's first process started.

#ifndef HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
#define HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "cli/model/query.h"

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

Evidence EvidenceOf(const Capture& capture, std::span<const Row> rows);

// The points of a history that lie within the capture's time, in order.
std::vector<Evidence::Level> LevelsOf(
    const Capture& capture, std::span<const Snapshot::HistoryPoint> history);

// Without a look at the process, this leaves out what most likely costs
// nothing: reserved addresses, and threads that need no join.
bool CountsAsHeld(const Process& process, const Snapshot::Region& region);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
