// libheapsift.so: in front of whatever allocator the program has.

#include "malloc_hooks/backend.h"

#include "base/dynamic_symbols.h"
#include "base/log.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/program_inspection.h"

namespace heapsift {

const link_map* ChooseAllocatorObject() {
  return FindNextDefinition("malloc").object;
}

bool ReplacesAllocator() { return false; }

bool PrepareBackendForGuards() { return !ProgramCallsAllocatorDirectly(); }

void FinishStartingBackend() {
  if (NextAllocatorKind() == AllocatorKind::kJemalloc &&
      ProgramCallsMallocx()) {
    Log("this program calls jemalloc's mallocx family, so profiles will miss "
        "blocks and show false leaks; preload libheapsift_jemalloc.so instead "
        "(heapsift run --allocator jemalloc)");
  } else if (NextAllocatorKind() == AllocatorKind::kTcmalloc &&
             ProgramCallsTcmalloc()) {
    Log("this program calls tcmalloc's tc_* functions, so profiles will miss "
        "blocks and show false leaks; preload libheapsift_tcmalloc.so instead "
        "(heapsift run --allocator tcmalloc)");
  } else if (NextAllocatorKind() == AllocatorKind::kMimalloc &&
             ProgramCallsMimalloc()) {
    Log("this program calls mimalloc's own functions; blocks that pass through "
        "those are missed or shown as leaks");
  }
}

}  // namespace heapsift
