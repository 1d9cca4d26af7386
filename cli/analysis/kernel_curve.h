// Makes the curve of RSS from the ledgers' readings and the command's own.
//
// The readings are exact, but the library takes them only while the process
// allocates. So they have gaps, in which it may have touched memory that it
// already had. A change across a gap is put at the gap's start, which claims no
// growth, unless the readings next to it show a pace. Unless blocks born there
// account for a rise, it counts as a guess, and so rules out "steady" too.

#ifndef HEAPSIFT_CLI_ANALYSIS_KERNEL_CURVE_H_
#define HEAPSIFT_CLI_ANALYSIS_KERNEL_CURVE_H_

#include <cstddef>
#include <optional>
#include <span>

#include "cli/analysis/curve.h"
#include "cli/analysis/trend.h"
#include "cli/model/capture.h"

namespace heapsift::cli {

// The least that counts in the few seconds of a watch.
inline constexpr double kLeastRiseInWatch = 128 << 10;

using KernelFigure = double KernelReading::*;

// Whether the reading at `i`, which is not the first, follows a time in which
// none was taken. Others are apart only since the history has thinned out.
bool EndsGap(std::span<const Curve::Point> read, size_t i, double now);

// Whether its last reading still holds. A process may live on unread, as under
// a filter of its own, or free most of its memory after that.
bool HasPresentReading(const Capture& capture, const Process& process);

// Of all the processes. Descendants add only their anonymous memory, since each
// would count the same shared pages again, and none that they have inherited.
std::optional<Curve> KernelCurveOf(const Capture& capture, KernelFigure figure);

// Of the processes that have no ledger, which that leaves out. It is from the
// command's own readings, and they are too few to show it steady.
Trend WatchedTrendOf(const Capture& capture, KernelFigure figure);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_KERNEL_CURVE_H_
