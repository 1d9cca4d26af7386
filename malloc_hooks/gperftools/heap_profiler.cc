// gperftools' heap profiler API, answered from our samples.

#include <algorithm>
#include <cstdlib>

#include "base/dynamic_symbols.h"
#include "base/private_stack.h"
#include "base/scratch.h"
#include "base/system.h"
#include "malloc_hooks/gperftools/environment.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/dumps/text_session.h"
#include "profiler/recorder/profiles.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
extern "C" {

HEAPSIFT_EXPORT void HeapProfilerStart(const char* prefix) {
  EnsureStarted();
  if (prefix == nullptr) return;
  RunOnPrivateStack([prefix] { StartTextProfiles(prefix, ProcessId()); });
}

HEAPSIFT_EXPORT void HeapProfilerStop() { StopTextProfiles(); }

HEAPSIFT_EXPORT int IsHeapProfilerRunning() {
  EnsureStarted();
  return TextSession::IsRunning() ? 1 : 0;
}

HEAPSIFT_EXPORT void HeapProfilerDump(const char* /*reason*/) {
  // Full gperftools calls this from its own exit handler, and we have ours.
  if (IsHeapProfilerRunning() != 0 &&
      !IsFullGperftools(ObjectAt(__builtin_return_address(0)))) {
    Dump(DumpReason::kApi);
  }
}

HEAPSIFT_EXPORT char* GetHeapProfile() {
  ScratchVector<char> text;
  if (IsHeapProfilerRunning() != 0) EncodeSessionAsText(text);
  auto* copy = static_cast<char*>(malloc(text.size() + 1));
  if (copy != nullptr) *std::copy(text.begin(), text.end(), copy) = '\0';
  return copy;
}

}  // extern "C"
}  // namespace heapsift
