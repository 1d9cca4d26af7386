#ifndef HEAPSIFT_CLI_ANALYSIS_ADVICE_H_
#define HEAPSIFT_CLI_ANALYSIS_ADVICE_H_

#include <string>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// What to do next, most useful first, in whole sentences. Never empty. `target`
// names the process in a command, quoted and with its flags.
std::vector<std::string> Advise(const Explanation& explanation,
                                const std::string& target);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_ADVICE_H_
