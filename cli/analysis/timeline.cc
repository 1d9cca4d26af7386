#include "cli/analysis/timeline.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "cli/analysis/evidence.h"
#include "cli/analysis/kernel_curve.h"

namespace heapsift::cli {
namespace {

Levels LevelsOfCurve(const Curve& curve, double scale, bool is_guess) {
  is_guess |= curve.guessed_bytes > curve.level() / 4;
  Levels levels;
  for (const Curve::Point& point : curve.points)
    levels.push_back({point.time, scale * point.level, is_guess});
  return levels;
}

// A history begins only after a moment. What came and went before is unknown.
Levels LevelsOfWholeHeap(const Capture& capture) {
  const Curve curve = CurveOfHeap(capture);
  Levels levels = LevelsOfCurve(curve, 1, false);
  const Curve history = LevelsOf(capture, capture.root().heap_history);
  const double first =
      history.points.empty() ? curve.now() : history.points.front().time;
  const auto known =
      std::ranges::lower_bound(curve.points, first, {}, &Curve::Point::time);
  if (known != curve.points.end() && known->freed_since > known->level / 4) {
    for (Level& level : levels) level.is_guess |= level.time < first;
  }
  return levels;
}

// The step across a gap is at the end that the verdict's curve is nearer to.
Levels LevelsOfReadings(const Capture& capture,
                        const std::optional<Curve>& judged) {
  const double now = capture.SecondsLived();
  std::vector<Curve::Point> read;
  for (const KernelReading& reading : capture.root().readings)
    read.push_back(
        {std::min(capture.SecondsAfterStart(reading.monotonic_nanos), now),
         reading.resident});
  Levels levels;
  for (size_t i = 0; i < read.size(); ++i) {
    if (i > 0 && EndsGap(read, i, now)) {
      const Curve::Point& start = read[i - 1];
      const double middle =
          judged ? judged->At((start.time + read[i].time) / 2).level
                 : read[i].level;
      const bool is_early =
          std::abs(middle - read[i].level) <= std::abs(middle - start.level);
      levels.push_back(
          {start.time, is_early ? read[i].level : start.level, true});
    }
    levels.push_back({read[i].time, read[i].level});
  }
  return levels;
}

}  // namespace

Levels LevelsOfRss(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  const std::optional<Curve>& curve = explanation.growth.rss_curve;
  if (!capture.first_recorded().has_ledger()) return {};
  if (capture.processes.size() > 1)
    return curve ? LevelsOfCurve(*curve, 1, false) : Levels();
  Levels levels = LevelsOfReadings(capture, curve);
  // The kernel's log may have a later figure.
  if (const std::optional<double> last = explanation.LastSeenRss();
      last && (levels.empty() || levels.back().bytes != *last))
    levels.push_back({capture.SecondsLived(), *last});
  return levels;
}

Levels LevelsOfHeap(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  if (!capture.first_recorded().has_ledger()) return {};
  if (explanation.query.labels.empty() &&
      std::ranges::none_of(capture.processes, &Process::is_paused))
    return LevelsOfWholeHeap(capture);
  std::vector<Row> rows = explanation.rows;
  std::erase_if(rows, [](const Row& row) { return !row.is_malloc(); });
  return LevelsOfCurve(CurveOf(capture, rows), 1, false);
}

Levels LevelsOfFinding(const Capture& capture, const Finding& finding,
                       const Levels& heap) {
  const Curve curve = CurveOf(capture, finding.rows);
  // What was resident in a mapping or a stack is known only for the present.
  if (finding.kind != SiteKind::kMalloc)
    return LevelsOfCurve(curve, finding.bytes() / std::max(curve.level(), 1.0),
                         finding.resident.has_value());
  Levels levels = LevelsOfCurve(curve, 1, false);
  for (size_t i = 0; i < std::min(levels.size(), heap.size()); ++i)
    levels[i].bytes = std::min(levels[i].bytes, heap[i].bytes);
  return levels;
}

}  // namespace heapsift::cli
