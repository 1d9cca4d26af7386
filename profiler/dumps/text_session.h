// gperftools' heap profiler, as HEAPPROFILE or HeapProfilerStart switches it
// on. While it runs, dumps go to <prefix>.NNNN.heap, as text, and show only
// what was allocated since it started.

#ifndef HEAPSIFT_PROFILER_DUMPS_TEXT_SESSION_H_
#define HEAPSIFT_PROFILER_DUMPS_TEXT_SESSION_H_

#include <cstdint>
#include <string_view>

#include "base/scratch.h"
#include "base/text.h"

namespace heapsift {

// A process other than `owner_pid` adds its pid to the prefix. Does nothing if
// a session is running. Needs a roomy stack.
void StartTextSession(std::string_view prefix, int owner_pid);
void StopTextSession();
bool TextSessionIsRunning();

// Whether a session is running that this very process owns.
bool OwnsTextSession();

// Removes the files of an earlier run with this process's prefix, which would
// pass for the newest.
void RemoveStaleTextProfiles();
// Keeps them instead: after an exec, they are this process's own.
void ContinueTextNumbering();

// Both are async-signal-safe. The first returns false if memory ran out.
bool EncodeTextSession(ScratchVector<char>& out);
void AppendTextProfilePath(uint64_t sequence, Text& out);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_TEXT_SESSION_H_
