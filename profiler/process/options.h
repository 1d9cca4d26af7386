// The options of this process, and whether it is profiled at all.

#ifndef HEAPSIFT_PROFILER_PROCESS_OPTIONS_H_
#define HEAPSIFT_PROFILER_PROCESS_OPTIONS_H_

#include "absl/functional/function_ref.h"
#include "base/options.h"

namespace heapsift {

// Call once, before all else in the profiler. `options` must live for ever.
void SetProfilerOptions(const Options& options);
extern constinit const Options* process_options [[gnu::visibility("hidden")]];
inline const Options& ProfilerOptions() { return *process_options; }

// For good: no samples, no ledger and no files.
void DisableProfiler();
// The same, for a program whose malloc is not ours, until it reports a block
// itself. The second returns whether it changed anything.
void SuspendProfiler();
bool ResumeProfiler();
bool ProfilerIsSuspended();
// Takes no samples during `bind`, while only some frees come to us. A child
// that is forked meanwhile never takes any.
void WithProfilerHeld(absl::FunctionRef<void()> bind);
bool ProfilerIsHeld();
// False once disabled, and in a child under HEAPSIFT_CHILDREN=0.
bool ProcessIsProfiled();
// Whether HEAPSIFT_EXIT_PROFILES includes this process. Without that variable,
// HEAPSIFT_OUTPUT asks for one, and so does gperftools' heap profiler.
bool WantsExitProfile(bool has_text_session);
// The first profiled process among this one and its ancestors.
int RootProcessId();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_OPTIONS_H_
