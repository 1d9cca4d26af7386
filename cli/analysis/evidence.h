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

// When a process of the capture had finished starting, if it is a descendant.
// Workers that come and go would each add their start-up data anew, so what
// they held by then counts as there from the beginning.
double EndOfStartUp(const Capture& capture, const Process& process);

// Without a look at the process, this leaves out what most likely costs
// nothing: reserved addresses, and threads that have ended and need no join.
bool CountsAsHeld(const Process& process, const Snapshot::Region& region);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_EVIDENCE_H_
