// What the profiler does at the start, the forks and the end of a process.

#ifndef HEAPSIFT_PROFILER_RECORDER_LIFECYCLE_H_
#define HEAPSIFT_PROFILER_RECORDER_LIFECYCLE_H_

#include "base/options.h"
#include "profiler/format/gate_protocol.h"
#include "profiler/format/header.h"

namespace heapsift {

// Call once, before all else in the recorder. It may run inside malloc.
// `options` must live for ever.
void StartRecorder(const Options& options, AllocatorKind allocator);

// Follows that under `heapsift attach`, and makes the ledger.
void RecordAttachment(const v2::Descent& descent);

// For a new program or child, if `heapsift run` has a gate.
void JoinGate(GateMessage::Kind kind);

// The fork handlers.
void BeforeFork();
void AfterForkInChild();

// For a process that setsid has just made a session's leader.
void AfterNewSession();

// The exit handler: writes the last profiles if they were asked for, and
// removes the ledger unless it is worth asking about.
void FinishRecording();

// Tells the ledger of an end that runs no handlers, so that it is not taken for
// a kill. Returns false, as in a child of vfork, if it has none to tell.
bool NoteEnding(Ending ending);

// The same, for an end that did not come if this is destroyed.
class ScopedEnding {
 public:
  explicit ScopedEnding(Ending ending) : told_(NoteEnding(ending)) {}
  ScopedEnding(const ScopedEnding&) = delete;
  ScopedEnding& operator=(const ScopedEnding&) = delete;
  ~ScopedEnding();

 private:
  bool told_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_LIFECYCLE_H_
