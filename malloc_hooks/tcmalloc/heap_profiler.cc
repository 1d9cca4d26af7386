// gperftools' heap profiler API, answered from our samples.

#include "malloc_hooks/tcmalloc/heap_profiler.h"

#include <gperftools/malloc_extension.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/dynamic_symbols.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "malloc_hooks/gperftools_environment.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/startup.h"
#include "profiler/dumps/dump.h"
#include "profiler/dumps/text_session.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/errors/guards.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {
namespace {

void GetHeapSample(MallocExtension* /*self*/, std::string* out) {
  ScratchVector<char> text;
  RunOnPrivateStack([&] {
    Snapshot snapshot;
    if (TakeSnapshot(ProfilerRecords(), snapshot) != SnapshotStatus::kOk ||
        !EncodeText(snapshot, nullptr, {}, text)) {
      text.clear();
    }
  });
  out->append(text.data(), text.size());
}

}  // namespace

// tcmalloc's object gets a copy of its virtual table with a few entries
// changed, so every other method stays tcmalloc's own. The layout has not
// changed from gperftools 2.10 to 2.18.
void PatchMallocExtension() {
  constexpr size_t kPrefix = 2;  // The offset to the top, and the type.
  constexpr size_t kMethods = 29;
  constexpr size_t kGetHeapSample = 8;
  static constinit void* table[kPrefix + kMethods] = {};
  void**& methods = *reinterpret_cast<void***>(MallocExtension::instance());
  std::copy(methods - kPrefix, methods + kMethods, table);
  table[kPrefix + kGetHeapSample] = reinterpret_cast<void*>(GetHeapSample);
  constexpr size_t kGetAllocatedSize = 22;
  constexpr size_t kGetOwnership = 23;
  using Query = size_t(MallocExtension*, const void*);
  static constinit Query* get_size = nullptr;
  static constinit Query* get_ownership = nullptr;
  get_size = reinterpret_cast<Query*>(methods[kGetAllocatedSize]);
  get_ownership = reinterpret_cast<Query*>(methods[kGetOwnership]);
  table[kPrefix + kGetAllocatedSize] =
      reinterpret_cast<void*>(+[](MallocExtension* self, const void* block) {
        return IsGuarded(block) ? GuardedSize(block) : get_size(self, block);
      });
  table[kPrefix + kGetOwnership] =
      reinterpret_cast<void*>(+[](MallocExtension* self, const void* block) {
        return IsGuarded(block) ? size_t{MallocExtension::kOwned}
                                : get_ownership(self, block);
      });
  methods = table + kPrefix;
}

extern "C" {

HEAPSIFT_EXPORT void HeapProfilerStart(const char* prefix) {
  EnsureStarted();
  if (prefix == nullptr) return;
  RunOnPrivateStack([prefix] { StartTextSession(prefix, ProcessId()); });
}

HEAPSIFT_EXPORT void HeapProfilerStop() { StopTextSession(); }

HEAPSIFT_EXPORT int IsHeapProfilerRunning() {
  EnsureStarted();
  return TextSessionIsRunning() ? 1 : 0;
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
  if (IsHeapProfilerRunning() != 0) {
    RunOnPrivateStack([&] {
      if (!EncodeTextSession(text)) text.clear();
    });
  }
  auto* copy = static_cast<char*>(malloc(text.size() + 1));
  if (copy != nullptr) *std::copy(text.begin(), text.end(), copy) = '\0';
  return copy;
}

}  // extern "C"
}  // namespace heapsift
