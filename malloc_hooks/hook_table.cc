#include "malloc_hooks/hook_table.h"

#include "base/dynamic_symbols.h"

namespace heapsift {

constinit void* originals[kHookCount] = {};

void* FindOriginal(size_t row) {
  void* original = FindNextDefinition(kHooks[row].name).address;
  std::atomic_ref(originals[row]).store(original, std::memory_order_relaxed);
  return original;
}

}  // namespace heapsift
