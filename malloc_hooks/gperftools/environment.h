// HEAPPROFILE, and living beside a gperftools that would act on it too.

#ifndef HEAPSIFT_MALLOC_HOOKS_GPERFTOOLS_ENVIRONMENT_H_
#define HEAPSIFT_MALLOC_HOOKS_GPERFTOOLS_ENVIRONMENT_H_

#include <link.h>

#include "base/options.h"

namespace heapsift {

// Whether `object` is a gperftools with a heap profiler of its own.
bool IsFullGperftools(const link_map* object);

// Both are for the first step of start-up. The first leaves gperftools'
// variables to a gperftools that is in front of us, and hides them from one
// that is behind us, whose constructors have yet to run.
void ClaimGperftoolsVariables(Options& options);
void StartHeapProfileVariable(const Options& options);

// For our constructor, which runs after theirs.
void RestoreGperftoolsVariables();

// Removes the files of an earlier run under HEAPPROFILE, or after an exec,
// numbers on from them.
void SettleEarlierHeapProfiles(const Options& options);

// A gperftools that a plugin brings in later would abort on finding its signal
// taken, so children get the signal by our spelling instead.
void RenameSignalVariable(int signal);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_GPERFTOOLS_ENVIRONMENT_H_
