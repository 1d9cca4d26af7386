// Prints Markdown tables a row at a time, so that a long run shows progress.

#ifndef HEAPSIFT_BENCHMARKS_MARKDOWN_H_
#define HEAPSIFT_BENCHMARKS_MARKDOWN_H_

#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "benchmarks/statistics.h"

namespace heapsift {

using Row = std::vector<std::string>;

inline void PrintRow(const Row& cells) {
  std::cout << "| " << absl::StrJoin(cells, " | ") << " |" << std::endl;
}

inline void StartTable(const std::string& caption, const Row& columns) {
  std::cout << "\n" << caption << "\n\n";
  PrintRow(columns);
  PrintRow(Row(columns.size(), "---"));
}

inline std::string Fixed(double value, int decimals) {
  return std::isnan(value) ? "failed"
                           : absl::StrFormat("%.*f", decimals, value);
}

inline std::string Times(double ratio) {
  return absl::StrFormat("%.2f×", ratio);
}

inline std::string Overhead(double ratio) {
  return absl::StrFormat("%+.2f%%", 100 * (ratio - 1));
}

inline std::string Times(Estimate ratio) {
  return absl::StrFormat("%.2f× (%.2f to %.2f)", ratio.median, ratio.low,
                         ratio.high);
}

inline std::string Overhead(Estimate ratio) {
  if (ratio.low == ratio.high) return Overhead(ratio.median);
  return absl::StrFormat("%+.1f%% (%+.1f to %+.1f)", 100 * (ratio.median - 1),
                         100 * (ratio.low - 1), 100 * (ratio.high - 1));
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_MARKDOWN_H_
