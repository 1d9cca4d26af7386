// Words for trends and times.

#ifndef HEAPSIFT_CLI_ANALYSIS_GROWTH_TEXT_H_
#define HEAPSIFT_CLI_ANALYSIS_GROWTH_TEXT_H_

#include <string>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// "20.0 KiB/s (±30%)".
std::string FormatRate(const Trend& trend);

// "growing", "steady", "too few samples" or "too early to tell"; empty for a
// reading that has no ages.
std::string NameVerdict(const Reading& reading, const Finding& finding);

// "2026-01-31 09:15:00, 2 min after the start", in local time.
std::string DateMoment(const Reading& reading, double seconds_after_start);

// Whole sentences. Each is empty if there is nothing to say.
std::string StateGrowth(const Explanation& explanation);
std::string StateUnsettled(const Explanation& explanation);
// "peak 1.0 GiB, 3 s after the start".
std::string DescribePeak(const Reading& reading);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_GROWTH_TEXT_H_
