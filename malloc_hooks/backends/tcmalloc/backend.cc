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
  if ((next == FindNextDefinition("mallocx").object && ProgramCallsMallocx()) ||
      (next == FindNextDefinition("mi_malloc").object &&
       ProgramCallsMimalloc())) {
    return next;
  }
  return FindNextDefinition("tc_malloc").object;
}

bool ReplacesAllocator() {
  return NextAllocatorKind() == AllocatorKind::kTcmalloc;
}

bool PrepareBackendForGuards() { return ReplacesAllocator(); }

void FinishStartingBackend() {
  PatchMallocExtension();
  if (NextAllocatorKind() == AllocatorKind::kJemalloc) {
    Log("this program calls jemalloc's mallocx family, so it stays on "
        "jemalloc; for a correct profile, preload libheapsift_jemalloc.so "
        "instead (heapsift run --allocator jemalloc)");
  } else if (NextAllocatorKind() == AllocatorKind::kMimalloc) {
    Log("this program calls mimalloc's own functions, so it stays on mimalloc; "
        "blocks that pass through those are missed or shown as leaks");
  }
}

}  // namespace heapsift
