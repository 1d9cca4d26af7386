// Writes profiles from inside the process. A dump is async-signal-safe, runs on
// a private stack, and takes no lock, so it pauses only its own thread.

#ifndef HEAPSIFT_PROFILER_DUMPS_DUMP_H_
#define HEAPSIFT_PROFILER_DUMPS_DUMP_H_

#include "base/byte_source.h"
#include "base/text.h"
#include "profiler/dumps/dump_reason.h"

namespace heapsift {

// Says once if profiles cannot be written, and why. It needs a roomy stack.
void CheckOutputDirectory();

// Returns 0 or an errno value. Appends the file's path to `written`, if given.
// For kExit, it writes the peak profile too.
int WriteDump(const ByteSource& records, DumpReason reason, Text* written);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_DUMP_H_
