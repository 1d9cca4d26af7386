// Says why frames or blocks are missing, and how to get them.

#ifndef HEAPSIFT_CLI_ANALYSIS_GAPS_H_
#define HEAPSIFT_CLI_ANALYSIS_GAPS_H_

#include <string>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// In whole sentences.
std::vector<std::string> StateGaps(const Explanation& explanation);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_GAPS_H_
