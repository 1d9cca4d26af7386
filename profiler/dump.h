// Writes profiles from inside the process. A dump is async-signal-safe, runs on
// a private stack, and takes no lock, so it pauses only its own thread.

#ifndef HEAPSIFT_PROFILER_DUMP_H_
#define HEAPSIFT_PROFILER_DUMP_H_

#include <string_view>

namespace heapsift {

// Says once if profiles cannot be written, and why.
void CheckOutputDirectory();

// Writes a profile whose name gives `reason`. Returns 0 or an errno value.
int Dump(std::string_view reason);

// Does nothing in a process that has taken no sample.
void DumpAtExit();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMP_H_
