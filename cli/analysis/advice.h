// What to do about an explanation.

#ifndef HEAPSIFT_CLI_ANALYSIS_ADVICE_H_
#define HEAPSIFT_CLI_ANALYSIS_ADVICE_H_

#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// Most useful first, and never empty. Each piece of advice is a few facts.
std::vector<Facts> Advise(const Explanation& explanation);

// On one part of RSS; never empty. `finding` is the site of that part to speak
// of, or null.
Facts AdviseOn(const Explanation& explanation, Part part,
               const Finding* finding);

// The process whose allocator holds the most free memory, or else the first
// that has a ledger.
const Process& ProcessOfAllocator(const Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_ADVICE_H_
