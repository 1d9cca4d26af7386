// The facts that go with the findings. Each list is in the order of its
// telling.

#ifndef HEAPSIFT_CLI_ANALYSIS_NOTES_H_
#define HEAPSIFT_CLI_ANALYSIS_NOTES_H_

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// What qualifies any list of sites: what was not read, what labels have chosen,
// and why frames or blocks are missing.
Facts CaveatsOf(const Explanation& explanation);

// The same, with whatever else keeps blocks from being counted, such as a
// pause.
Facts CaveatsOfCounts(const Explanation& explanation);

// What a query's labels have chosen, or why they chose nothing.
Facts LabelNotesOf(const Capture& capture, const Query& query);

// What the recorder had to leave out. These are among the caveats of a profile.
Facts LossesOf(const Capture& capture);

// The caveats, and whatever else matters: the peak, swap, limits and losses.
Facts NotesOf(const Explanation& explanation);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_NOTES_H_
