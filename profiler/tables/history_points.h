// Where a history keeps its points, in bounded space.
//
// Time advances in steps. A step's level is the highest bit in which its number
// differs from the last one's, and each level keeps its newest points in a
// ring. So a level reaches twice as far back as the one below, at half the
// resolution, and no point ever has to be moved.

#ifndef HEAPSIFT_PROFILER_TABLES_HISTORY_POINTS_H_
#define HEAPSIFT_PROFILER_TABLES_HISTORY_POINTS_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "profiler/format/version2.h"

namespace heapsift {

struct HistoryPoints {
  // With steps of one tick, they reach back 10 months.
  static constexpr size_t kLevels = 24;
  static constexpr size_t kPointsPerLevel = 16;
  static constexpr uint32_t kCount = kLevels * kPointsPerLevel;

  // The two steps must differ.
  static size_t IndexOf(uint32_t step, uint32_t last_step) {
    const size_t level =
        std::min<size_t>(std::bit_width(step ^ last_step) - 1, kLevels - 1);
    return level * kPointsPerLevel + (step >> (level + 1)) % kPointsPerLevel;
  }

  v2::HistoryRecord head;
  v2::HistoryRecord::Point points[kCount];
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HISTORY_POINTS_H_
