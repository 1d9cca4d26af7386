#include "malloc_hooks/backends/tcmalloc/malloc_extension.h"

#include <gperftools/malloc_extension.h>

#include <algorithm>
#include <string>

#include "base/private_stack.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/errors/guards.h"
#include "profiler/profiler.h"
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

}  // namespace heapsift
