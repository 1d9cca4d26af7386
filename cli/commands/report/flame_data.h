// The page's flame graph, in each of its views.

#ifndef HEAPSIFT_CLI_COMMANDS_REPORT_FLAME_DATA_H_
#define HEAPSIFT_CLI_COMMANDS_REPORT_FLAME_DATA_H_

#include "cli/analysis/explanation.h"
#include "cli/json/values.h"

namespace heapsift::cli {

Json FlameOf(const Explanation& explanation);
Json FlameOfChange(const Explanation& base, const Explanation& later);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_REPORT_FLAME_DATA_H_
