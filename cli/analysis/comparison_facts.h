// The facts that go with a comparison, and whether a gate can rest on it.

#ifndef HEAPSIFT_CLI_ANALYSIS_COMPARISON_FACTS_H_
#define HEAPSIFT_CLI_ANALYSIS_COMPARISON_FACTS_H_

#include "cli/analysis/comparison.h"

namespace heapsift::cli {

// What the kernel's figures add, which comes right after the answer.
Fact RssChangeOf(const Comparison& comparison);
// What qualifies the comparison as a whole, and what qualifies one side.
Facts NotesOf(const Comparison& comparison);
Facts NotesOf(const Comparison& comparison, Era era);
// Whether one side may be too small beside the other: it lacks blocks, or only
// the other is a peak.
bool MayUnderstate(const Comparison& comparison, Era era);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_COMPARISON_FACTS_H_
