// A comparison in words, as text and as JSON. The page uses the same sentences.

#ifndef HEAPSIFT_CLI_RENDER_COMPARISON_H_
#define HEAPSIFT_CLI_RENDER_COMPARISON_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/analysis/comparison.h"
#include "cli/render/json.h"
#include "cli/render/why.h"

namespace heapsift::cli {

struct ComparisonAnswer {
  explicit ComparisonAnswer(const Comparison& comparison);

  std::string headline;  // How much the heap has changed, and at which line.
  std::string rss;
  std::array<std::string, 2> sides;  // By Era: whose it is, and of when.
  std::vector<std::string> notes;
  // The sentences of `rss` and `notes`.
  std::vector<std::pair<FactId, std::string>> facts;
};

// "+1.5 MiB".
std::string FormatChange(double bytes);
// "±1.0 MiB"; empty if it is too small to show beside the change.
std::string FormatErrorOf(const Difference& difference);

// Its label, its line, where that was, and its callers while they fit.
std::string Describe(const Comparison& comparison, const ChangedLine& line,
                     size_t width);
// Of all that is not among the first `shown` lines. Empty if there is nothing.
std::string DescribeRest(const Comparison& comparison, size_t shown);

std::string FormatComparison(const Comparison& comparison, const Page& page);

// What --fail-over has found.
struct GrowthLimit {
  enum Result : uint8_t { kPassed, kFailed, kUnmeasured };

  uint64_t bytes = 0;
  Result result = kPassed;
};
// For stderr.
std::string FormatGrowthLimit(const Comparison& comparison,
                              const GrowthLimit& limit);

Json ComparisonJson(const Comparison& comparison,
                    const std::optional<GrowthLimit>& limit);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_COMPARISON_H_
