// libheapsift_tcmalloc.so: bound to gperftools' tcmalloc, whatever allocator
// the program would have had.

#include "malloc_hooks/backend.h"

#include "base/dynamic_symbols.h"
#include "base/log.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/gperftools/malloc_extension.h"
#include "malloc_hooks/program_inspection.h"

namespace heapsift {

const link_map* ChooseAllocatorObject() {
  // Such a program hands blocks from one family to the other, so replacing only
  // malloc would crash it.
  const link_map* next = FindNextDefinition("malloc").object;
  if ((next == FindNextDefinition("mallocx").object &&
       ProgramCalls(Family::kJemalloc)) ||
      (next == FindNextDefinition("mi_malloc").object &&
       ProgramCalls(Family::kMimalloc))) {
    return next;
  }
  return FindNextDefinition("tc_malloc").object;
}

bool ReplacesAllocator() {
  return NextAllocatorKind() == AllocatorKind::kTcmalloc;
}

bool BackendAllowsGuards() { return ReplacesAllocator(); }

void FinishStartingBackend() {
  PatchMallocExtension();
  if (ReplacesAllocator()) return;
  const char* allocator =
      NextAllocatorKind() == AllocatorKind::kJemalloc ? "jemalloc" : "mimalloc";
  Log("this program calls ", allocator, "'s own functions, so it stays on ",
      allocator, "; libheapsift.so would do the same");
}

}  // namespace heapsift
