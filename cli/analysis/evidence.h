// Makes the curves of sites and of the heap from what the ledgers have.
//
// The births of its samples give the part of any earlier level that is still in
// use. The part that has been freed since shows only in a history.

#ifndef HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
#define HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_

#include <span>

#include "cli/analysis/curve.h"
#include "cli/model/query.h"

namespace heapsift::cli {

// Of the sum of the rows, in requested bytes.
Curve CurveOf(const Capture& capture, std::span<const Row> rows);

// The same for all the blocks of those processes that are not paused. The heap
// has a history of its own, which covers the sites that have none.
Curve CurveOfHeap(const Capture& capture);

// The points of a history that lie within the capture's time. It may have none.
Curve LevelsOf(const Capture& capture,
               std::span<const Snapshot::HistoryPoint> history);

// A history thins out evenly. So in a gap that is far longer than the one
// before it, nothing was sampled.
inline bool IsPause(double gap, double gap_before) {
  return gap > 8 * gap_before;
}

// The workers that a new one has replaced have left no trace, so it would seem
// to add its start-up data anew. That counts as there from the beginning,
// unless the descendants are of all ages, and so are not being replaced.
class StartUps {
 public:
  explicit StartUps(const Capture& capture);

  double StartOf(const Process& process) const;
  // Up to then, it held what it held then. 0 if it is taken as it was.
  double EndOf(const Process& process) const;
  // Whether that guess could hide growth in the later half of the life.
  bool IsInDoubt(const Process& process) const {
    return EndOf(process) > 0 && StartOf(process) > capture_.SecondsLived() / 2;
  }

 private:
  const Capture& capture_;
  bool pile_up_ = false;
};

// Without a look at the process, this leaves out what most likely costs
// nothing: reserved addresses, and threads that have ended and need no join.
bool CountsAsHeld(const Process& process, const Snapshot::Region& region);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
