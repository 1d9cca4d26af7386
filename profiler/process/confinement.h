// What a host that has confined itself, by a seccomp filter or a new root,
// leaves us free to do. Its children inherit the answers.

#ifndef HEAPSIFT_PROFILER_PROCESS_CONFINEMENT_H_
#define HEAPSIFT_PROFILER_PROCESS_CONFINEMENT_H_

#include "base/file.h"
#include "base/options.h"

namespace heapsift {

void NoteNewRoot();
bool HasChangedRoot();

// For file work that nobody has asked for, which a filter ends even if it would
// allow it. Takes one harmless call, to find a filter that we did not see come.
bool MayTouchFilesUnasked();

// base/needed_calls.h, by the filters that we have seen.
bool MayWriteFiles();
bool FiltersAllowProfiling();

// The same path means another place in a jail, so nothing is created there.
Directory DirectoryToWriteIn(std::string_view path, size_t never_made);
inline Directory DirectoryToWriteIn(const PathOption& option) {
  return DirectoryToWriteIn(option.text, option.never_made);
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_CONFINEMENT_H_
