#include "malloc_hooks/gperftools/malloc_extension.h"

#include <gperftools/malloc_extension.h>

#include <algorithm>
#include <string>
#include <utility>

#include "malloc_hooks/allocator.h"
#include "malloc_hooks/guarded_allocator.h"
#include "profiler/guards/guards.h"
#include "profiler/recorder/profiles.h"

namespace heapsift {
namespace {

void GetHeapSample(MallocExtension* /*self*/, std::string* out) {
  ScratchVector<char> text;
  EncodeHeapAsText(text);
  out->append(text.data(), text.size());
}

using Query = size_t(MallocExtension*, const void*);

constinit MallocExtension* extension = nullptr;
constinit Query* get_size = nullptr;
constinit Query* get_ownership = nullptr;

size_t GetAllocatedSize(MallocExtension* self, const void* block) {
  if (IsGuarded(block)) [[unlikely]]
    return GuardedSize(block);
  return get_size(self, block);
}

size_t GetOwnership(MallocExtension* self, const void* block) {
  return IsGuarded(block) ? size_t{MallocExtension::kOwned}
                          : get_ownership(self, block);
}

// Returns the method that was there.
Query* Replace(void*& entry, Query* method) {
  return reinterpret_cast<Query*>(
      std::exchange(entry, reinterpret_cast<void*>(method)));
}

}  // namespace

// tcmalloc's object gets a copy of its virtual table with a few entries
// changed, so every other method stays tcmalloc's own. The layout has not
// changed from gperftools 2.10 to 2.18.
void PatchMallocExtension() {
  constexpr size_t kPrefix = 2;  // The offset to the top, and the type.
  constexpr size_t kMethods = 29;
  constexpr size_t kGetHeapSample = 8;
  constexpr size_t kGetAllocatedSize = 22;
  constexpr size_t kGetOwnership = 23;
  static constinit void* table[kPrefix + kMethods] = {};
  extension = MallocExtension::instance();
  void**& methods = *reinterpret_cast<void***>(extension);
  std::copy(methods - kPrefix, methods + kMethods, table);
  void** const copy = table + kPrefix;
  copy[kGetHeapSample] = reinterpret_cast<void*>(GetHeapSample);
  // tcmalloc's malloc_usable_size calls the first of these, and Redis calls
  // that more often than malloc: test for a guarded block once, or not at all.
  if (GuardsAreOn()) {
    get_size = Replace(copy[kGetAllocatedSize], GetAllocatedSize);
    get_ownership = Replace(copy[kGetOwnership], GetOwnership);
    next_allocator.usable_size = [](void* block) {
      return GetAllocatedSize(extension, block);
    };
  }
  methods = copy;
}

}  // namespace heapsift
