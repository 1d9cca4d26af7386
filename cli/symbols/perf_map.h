// Names generated code from the /tmp/perf-PID.map that a JIT compiler writes.

#ifndef HEAPSIFT_CLI_SYMBOLS_PERF_MAP_H_
#define HEAPSIFT_CLI_SYMBOLS_PERF_MAP_H_

#include <sys/types.h>

#include "profiler/format/header.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {

// Names only frames that lie in no module. Ignores a map that belongs to
// another user, or is older than the process.
// `pid` is the process as we see it, or 0 if it is dead.
void NameFromPerfMap(const ProcessIdentity& process, pid_t pid, uid_t user,
                     FrameNames& names);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_PERF_MAP_H_
