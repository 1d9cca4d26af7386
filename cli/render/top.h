// The lines that `heapsift top` shows.

#ifndef HEAPSIFT_CLI_RENDER_TOP_H_
#define HEAPSIFT_CLI_RENDER_TOP_H_

#include <cstddef>
#include <string>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// The lines that are not sites.
inline constexpr size_t kTopOverhead = 7;

std::vector<std::string> FormatTop(const Explanation& explanation,
                                   size_t max_sites, size_t width);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_TOP_H_
