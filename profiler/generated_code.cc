#include "profiler/generated_code.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "profiler/process_local.h"
#include "profiler/process_tables.h"
#include "profiler/profiler.h"

namespace heapsift {
namespace {

// Asked once, when it first matters.
[[gnu::noinline]] bool HasPerfMap() {
  if (!process_local.looked_for_perf_map.load()) {
    const TextBuffer<32> path("/tmp/perf-", ProcessId(), ".map");
    process_local.has_perf_map.store(
        Syscall(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) == 0);
    process_local.looked_for_perf_map.store(true);
  }
  return process_local.has_perf_map.load();
}

// Without a perf map the addresses will get no names, so they are worth little.
bool MergingIsDue() {
  const uint64_t spent = process_tables.unlocked().sites().generated_bytes();
  const uint64_t cap = ProfilerOptions().max_memory;
  return spent > cap / 256 && (spent > cap / 4 || !HasPerfMap());
}

}  // namespace

StackTrace MergeGeneratedFramesIfDue(const StackTrace& trace,
                                     absl::Span<Frame> storage) {
  if (!MergingIsDue()) [[likely]] {
    return trace;
  }
  size_t depth = 0;
  for (const Frame frame : trace.frames) {
    if (FrameModule(frame) != kNoModule) {
      storage[depth++] = frame;
    } else if (depth == 0 || storage[depth - 1] != kGeneratedFrame) {
      storage[depth++] = kGeneratedFrame;
    }
  }
  return {{storage.data(), depth}, trace.end};
}

}  // namespace heapsift
