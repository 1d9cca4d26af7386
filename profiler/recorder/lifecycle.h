// What the profiler does at the start, the forks and the exit of a process.

#ifndef HEAPSIFT_PROFILER_RECORDER_LIFECYCLE_H_
#define HEAPSIFT_PROFILER_RECORDER_LIFECYCLE_H_

#include "base/options.h"

namespace heapsift {

// Call once, before all else in the recorder. It may run inside malloc.
// `options` must live for ever.
void StartRecorder(const Options& options);

// The fork handlers.
void BeforeFork();
void AfterForkInChild();

// The exit handler: writes the last profiles, and removes the ledger.
void FinishRecording();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_LIFECYCLE_H_
