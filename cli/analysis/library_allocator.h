// Recognises the mappings of an allocator that a library keeps to itself.

#ifndef HEAPSIFT_CLI_ANALYSIS_LIBRARY_ALLOCATOR_H_
#define HEAPSIFT_CLI_ANALYSIS_LIBRARY_ALLOCATOR_H_

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// The call in that library which made the finding's mappings, or null. The
// finding's own site is then not to blame for what they hold.
const Call* LibraryAllocatorOf(const Explanation& explanation,
                               const Finding& finding);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_LIBRARY_ALLOCATOR_H_
