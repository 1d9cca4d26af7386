// What a process held over its life, to be drawn. A level holds until the next
// one, so nothing is made up for the time between them.

#ifndef HEAPSIFT_CLI_ANALYSIS_TIMELINE_H_
#define HEAPSIFT_CLI_ANALYSIS_TIMELINE_H_

#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

struct Level {
  double time = 0;  // As in a curve.
  double bytes = 0;
  bool is_guess = false;  // Up to the next.
};
using Levels = std::vector<Level>;

// Both are empty if they are not known.
Levels LevelsOfRss(const Explanation& explanation);
// Of the blocks that the query chooses.
Levels LevelsOfHeap(const Explanation& explanation);
// In the unit of its bytes(). `heap` bounds what is guessed of a site's blocks.
Levels LevelsOfFinding(const Capture& capture, const Finding& finding,
                       const Levels& heap);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_TIMELINE_H_
