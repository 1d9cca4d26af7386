// What an answer must add about a process that runs Ruby.

#ifndef HEAPSIFT_CLI_ANALYSIS_RUBY_H_
#define HEAPSIFT_CLI_ANALYSIS_RUBY_H_

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// Whether its mappings are the pages that hold Ruby's objects, and not the
// stacks of fibers, the code of a JIT or a script's own buffers.
bool IsOfRubyPages(const Explanation& explanation, const Finding& finding);

// Says what such pages count for, and how much has no Ruby line, where either
// is notable.
void NoteRuby(const Explanation& explanation, Facts& facts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_RUBY_H_
