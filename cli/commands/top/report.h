// The lines that `heapsift top` shows.

#ifndef HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_
#define HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_

#include <string>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// The lines of a report that are not sites.
inline constexpr size_t kReportOverhead = 7;

std::vector<std::string> FormatReport(const Explanation& explanation,
                                      size_t max_sites, size_t width);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_
