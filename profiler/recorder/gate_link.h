// This process's side of the gate of `heapsift run`. It reports what it starts,
// so that no child escapes unnoticed, and waits at its end while the command
// scans it. Without a gate, none of this does anything.

#ifndef HEAPSIFT_PROFILER_RECORDER_GATE_LINK_H_
#define HEAPSIFT_PROFILER_RECORDER_GATE_LINK_H_

#include <atomic>
#include <cstddef>

#include "profiler/format/gate_protocol.h"
#include "profiler/process/options.h"

namespace heapsift {

inline bool IsUnderGate() { return ProfilerOptions().gate_key != 0; }

// From our constructor on. Before that, the allocator may be starting up, and
// cannot be asked for a block's size.
inline constinit std::atomic<bool> has_joined_gate = false;

// These leave errno alone, and are safe in a child of vfork. `name` may be
// null, and `pid` is 0 for this process.
void TellGate(GateMessage::Kind kind, const char* name = nullptr, int pid = 0);
// False if there is a gate, and it has not heard.
bool WaitForGate(Ending ending);

// Holds up a thread that allocates or frees while another waits for the gate,
// so that the heap is scanned at one moment.
void WaitWhileScanned();

// Clears what an earlier block has left at `fresh`. An old pointer there would
// hide a leak.
void ClearOldPointers(void* fresh, size_t size);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_GATE_LINK_H_
