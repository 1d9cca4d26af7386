// What the kernel's last figures say of a dead process, and of its end.

#ifndef HEAPSIFT_CLI_ANALYSIS_POST_MORTEM_H_
#define HEAPSIFT_CLI_ANALYSIS_POST_MORTEM_H_

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// For a live process, only the OOM kills of its descendants.
Facts PostMortemOf(const Explanation& explanation);

// What a dead process held beyond its blocks, mappings and stacks, if that was
// most of its memory. Else 0.
double MostlyOutsideSites(const Explanation& explanation);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_POST_MORTEM_H_
