// Writes profiles from inside the process. A dump is async-signal-safe, runs on
// a private stack, and takes no lock, so it pauses only its own thread.

#ifndef HEAPSIFT_PROFILER_DUMPS_DUMP_H_
#define HEAPSIFT_PROFILER_DUMPS_DUMP_H_

#include "base/text.h"
#include "profiler/dumps/dump_reason.h"

namespace heapsift {

// Says once if profiles cannot be written, and why.
void CheckOutputDirectory();

// Returns 0 or an errno value. Appends the file's path to `written`, if given.
int Dump(DumpReason reason, Text* written = nullptr);

// Writes the peak and exit profiles. Does nothing in a process that has taken
// no sample.
void DumpAtExit();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_DUMP_H_
