#include "profiler/stacks/generated_code.h"

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"

namespace heapsift {
namespace {

enum class PerfMap : uint8_t { kUnknown, kAbsent, kPresent };
constinit WipedOnFork<std::atomic<PerfMap>> perf_map;

// Asked once, when it first matters.
[[gnu::noinline]] bool HasPerfMap() {
  if (perf_map->load() == PerfMap::kUnknown) {
    const TextBuffer<32> path("/tmp/perf-", ProcessId(), ".map");
    struct stat status {};
    perf_map->store(!HostHasFilter() && StatPath(path.c_str(), status)
                        ? PerfMap::kPresent
                        : PerfMap::kAbsent);
  }
  return perf_map->load() == PerfMap::kPresent;
}

// Without a perf map the addresses will get no names, so they are worth little.
bool MergingIsDue(uint64_t spent) {
  const uint64_t cap = ProfilerOptions().max_memory;
  return spent > cap / 256 && (spent > cap / 4 || !HasPerfMap());
}

}  // namespace

StackTrace MergeGeneratedFramesIfDue(const StackTrace& trace, uint64_t spent,
                                     absl::Span<Frame> storage) {
  if (!MergingIsDue(spent)) [[likely]] {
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
