// gperftools' heap profiler, as HEAPPROFILE or HeapProfilerStart switches it
// on. While it runs, dumps go to <prefix>.NNNN.heap, as text, and show only
// what was allocated since it started.
//
// Programs start and stop it from signal handlers, so nothing here waits. A
// session is filled in before it is published, never changes afterwards, and is
// not used for another while any thread holds it.

#ifndef HEAPSIFT_PROFILER_DUMPS_TEXT_SESSION_H_
#define HEAPSIFT_PROFILER_DUMPS_TEXT_SESSION_H_

#include <cstdint>
#include <string_view>

#include "base/byte_source.h"
#include "base/file.h"
#include "base/scratch.h"
#include "base/text.h"

namespace heapsift {

// A hold on the session that was running when it was made, if one was.
class TextSession {
 public:
  struct State;

  // Samples from before `first_generation` are left out. A process other than
  // `owner_pid` adds its pid to the prefix. It needs a roomy stack. Both return
  // whether they changed anything.
  static bool Start(std::string_view prefix, int owner_pid,
                    const ByteSource& records, uint32_t first_generation);
  static bool Stop();
  static bool IsRunning();

  TextSession();
  TextSession(const TextSession&) = delete;
  TextSession& operator=(const TextSession&) = delete;
  ~TextSession();

  explicit operator bool() const { return state_ != nullptr; }

  // The rest needs a session.

  bool IsOwnedByThisProcess() const;
  // False if memory ran out.
  bool Encode(const ByteSource& records, ScratchVector<char>& out) const;
  Directory directory() const;
  void AppendPath(uint64_t sequence, Text& out) const;
  static uint64_t NextSequence();

  // Removes the files of an earlier run with this process's prefix, which would
  // pass for the newest.
  void RemoveStaleFiles() const;
  // Keeps them instead: after an exec, they are this process's own.
  void ContinueNumbering() const;

 private:
  void ForEachEarlierFile(
      absl::FunctionRef<void(uint64_t, const char*)> visit) const;

  State* state_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_TEXT_SESSION_H_
