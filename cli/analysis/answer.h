// Says where the memory is, in whole sentences of plain text.

#ifndef HEAPSIFT_CLI_ANALYSIS_ANSWER_H_
#define HEAPSIFT_CLI_ANALYSIS_ANSWER_H_

#include <string>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// "redis-server (pid 7)", with its descendants if they were read.
std::string NameSubject(const Reading& reading);

std::string StateAnswer(const Explanation& explanation);

// What else matters here: swap, huge pages, limits, and what could not be seen.
std::vector<std::string> StateFacts(const Explanation& explanation);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_ANSWER_H_
