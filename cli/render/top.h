// The lines that `heapsift top` shows.

#ifndef HEAPSIFT_CLI_RENDER_TOP_H_
#define HEAPSIFT_CLI_RENDER_TOP_H_

#include <cstddef>
#include <string>
#include <vector>

#include "cli/analysis/churn.h"
#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// The lines that are not sites.
inline constexpr size_t kTopOverhead = 10;
// In fewer columns, a busy line's lifetimes go under it.
inline constexpr size_t kWidthOfBusyLine = 120;

// It has two lists of `max_sites`, by what is in use and by growth.
std::vector<std::string> FormatTop(const Explanation& explanation,
                                   size_t max_sites, size_t width);
// It has one, by calls or by bytes allocated.
std::vector<std::string> FormatTop(const Explanation& explanation,
                                   const BusyLines& busy, size_t max_sites,
                                   size_t width);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_TOP_H_
