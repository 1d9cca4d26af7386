// The page's charts of memory over time.

#ifndef HEAPSIFT_CLI_RENDER_CHARTS_H_
#define HEAPSIFT_CLI_RENDER_CHARTS_H_

#include <span>
#include <string>

#include "cli/analysis/explanation.h"
#include "cli/render/json.h"

namespace heapsift::cli {

// "1.5 MiB/s (±13%) since 2026-01-31 09:15:00 UTC, 2 min after the start".
std::string DescribeRise(const Capture& capture, const Trend& trend);

// `findings` are in the order of their claim to a line. Null if the capture has
// no history.
Json TimelineOf(const Explanation& explanation,
                std::span<const Finding* const> findings);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_CHARTS_H_
