// libheapsift.so: in front of whatever allocator the program has.

#include "malloc_hooks/backend.h"

#include "base/dynamic_symbols.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/program_inspection.h"

namespace heapsift {

const link_map* ChooseAllocatorObject() {
  return FindNextDefinition("malloc").object;
}

bool ReplacesAllocator() { return false; }

bool BackendAllowsGuards() {
  switch (NextAllocatorKind()) {
    case AllocatorKind::kGlibcDebug:
      return !ProgramImports({"mprobe"});
    case AllocatorKind::kTcmalloc:
      return !ProgramImports(
          {"MallocExtension_Get", "_ZN15MallocExtension8instance"});
    case AllocatorKind::kMimalloc:
      return !ProgramImports({"mi_heap_contains_block"});
    default:
      return true;
  }
}

void FinishStartingBackend() {}

}  // namespace heapsift
