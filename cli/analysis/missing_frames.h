// Why the stacks of the larger sites do not reach the lines that a person
// wants.

#ifndef HEAPSIFT_CLI_ANALYSIS_MISSING_FRAMES_H_
#define HEAPSIFT_CLI_ANALYSIS_MISSING_FRAMES_H_

#include <optional>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// What cuts them short or leaves them without names, if that can be mended.
std::optional<Fact> GapInStacks(const Explanation& explanation);

// Says what a finding's memory is, if a runtime took it for code whose lines we
// cannot name.
std::optional<FactId> UnreadScriptOf(const Explanation& explanation,
                                     const Finding& finding);

// Adds those of the above that stand for much memory.
void NoteUnreadScripts(const Explanation& explanation, Facts& facts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_MISSING_FRAMES_H_
