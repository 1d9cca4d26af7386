// What there is to say about growth, in the order of its telling.

#ifndef HEAPSIFT_CLI_ANALYSIS_GROWTH_FACTS_H_
#define HEAPSIFT_CLI_ANALYSIS_GROWTH_FACTS_H_

#include <optional>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// What grows and what explains it, or the evidence that nothing does, or why
// that cannot be told. Empty for a profile or a peak.
Facts GrowthOf(const Explanation& explanation);

// The same, without the sentences on single sites.
Facts GrowthOfWhole(const Explanation& explanation);

// The site that most needs more samples for a verdict, if that could change the
// answer.
std::optional<Fact> UnsettledOf(const Explanation& explanation);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_GROWTH_FACTS_H_
