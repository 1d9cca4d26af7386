// The calls in a stack, as people read them.

#ifndef HEAPSIFT_CLI_ANALYSIS_CALLS_H_
#define HEAPSIFT_CLI_ANALYSIS_CALLS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/stack_trace.h"
#include "cli/analysis/plumbing.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// All of its text is plain.
struct Call {
  // "Load (cache.cc:12)", or the function alone.
  std::string WithLine() const;

  std::string function;  // "libx.so+0x2a" where there is no name.
  std::string file = {};
  uint32_t line = 0;
  std::string module = {};  // Without its directory.
  Standing standing = Standing::kNative;
  bool is_named = true;
  bool is_generated = false;  // By a JIT.
};

// From the leaf. Inlined calls are there too.
using Calls = std::vector<const Call*>;

class CallTable {
 public:
  // `names` has the frames of `snapshot`, and must outlive this.
  CallTable(const Snapshot& snapshot, const FrameNames& names);
  CallTable(const CallTable&) = delete;
  CallTable& operator=(const CallTable&) = delete;

  // Never empty: a stack with no frame gets one that says why. It stops early
  // once it has `most` calls that could lead it.
  Calls Of(const StackTrace& stack, size_t most = SIZE_MAX) const;

 private:
  const FrameNames& names_;
  std::vector<std::vector<Call>> by_position_;
  std::vector<Call> by_end_;
  Standing highest_ = Standing::kNative;
};

// "libx.so+0x2a" for each frame, or else its address. By position in `names`.
std::vector<std::string> NamePlaces(const Snapshot& snapshot,
                                    const FrameNames& names);

// The position of the call that a person would look at first.
size_t LeadOf(const Calls& calls);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_CALLS_H_
