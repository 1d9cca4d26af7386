// Tells a leak from what only looks like one, from a single reading.
//
// A leak's surviving blocks were born at an even pace, from its onset until
// now. So were those of a queue, of a batch that is half done, and of a full
// cache that evicts slowly. The history tells those apart: they have lost what
// they held before. One buffer that grows by realloc has no old blocks at all,
// and shows in the history alone.

#ifndef HEAPSIFT_CLI_ANALYSIS_TREND_H_
#define HEAPSIFT_CLI_ANALYSIS_TREND_H_

#include <cstdint>
#include <optional>

#include "cli/analysis/evidence.h"

namespace heapsift::cli {

enum class Verdict : uint8_t { kUnknown, kSteady, kGrowing };

// Growth that has stopped, or only paused with the load.
struct PastGrowth {
  double bytes_per_second = 0;
  double seconds = 0;
  double seconds_ago = 0;  // When it stopped.
};

struct Trend {
  Verdict verdict = Verdict::kUnknown;
  // Of a growing site. The error is two standard deviations.
  double bytes_per_second = 0;
  double error = 0;
  double seconds = 0;  // Since the onset.
  // With kUnknown: the sample interval that would settle it. 0 if it is time
  // that is short, and not samples.
  uint64_t wanted_interval = 0;
  // Of a buffer that grows by a factor: the least share of it that is filled.
  // The rate is that at which it fills.
  double filled_share = 1;
  // Of a site that is not growing, if the pause is shorter than the growth was.
  std::optional<PastGrowth> past = std::nullopt;
};

Trend JudgeTrend(const Evidence& evidence);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_TREND_H_
