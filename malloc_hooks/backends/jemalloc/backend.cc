// libheapsift_jemalloc.so: the shim, and jemalloc's mallocx family.

#include "malloc_hooks/backend.h"

#include <algorithm>
#include <cstring>

#include "base/dynamic_symbols.h"
#include "base/log.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/program_inspection.h"
#include "malloc_hooks/slow_path.h"
#include "malloc_hooks/started.h"
#include "profiler/guards/guards.h"

namespace heapsift {
namespace {

// MALLOCX_LG_ALIGN and MALLOCX_ZERO.
size_t Alignment(int flags) { return size_t{1} << (flags & 0x3f); }
bool WantsZeroes(int flags) { return (flags & 0x40) != 0; }

// A program may probe for these names and then call them, so they must work
// even where no jemalloc is loaded.
namespace emulated {

size_t Sallocx(const void* block, int /*flags*/) {
  EnsureStarted();
  return next_allocator.usable_size(const_cast<void*>(block));
}
void Dallocx(void* block, int /*flags*/) { next_allocator.free(block); }
void Sdallocx(void* block, size_t /*size*/, int flags) {
  Dallocx(block, flags);
}
size_t Xallocx(void* block, size_t /*size*/, size_t /*extra*/, int flags) {
  return Sallocx(block, flags);
}
void* Mallocx(size_t size, int flags) {
  void* block =
      next_allocator.memalign(std::max(Alignment(flags), sizeof(void*)), size);
  return block != nullptr && WantsZeroes(flags)
             ? memset(block, 0, Sallocx(block, 0))
             : block;
}
void* Rallocx(void* block, size_t size, int flags) {
  void* moved = Mallocx(size, flags);
  if (moved == nullptr) return nullptr;
  memcpy(moved, block, std::min(Sallocx(moved, 0), Sallocx(block, 0)));
  Dallocx(block, 0);
  return moved;
}

}  // namespace emulated

// A block exists only after a first allocation, which binds these.
constinit struct {
  decltype(&emulated::Mallocx) mallocx = emulated::Mallocx;
  decltype(&emulated::Rallocx) rallocx = emulated::Rallocx;
  decltype(&emulated::Xallocx) xallocx = emulated::Xallocx;
  decltype(&emulated::Sallocx) sallocx = emulated::Sallocx;
  decltype(&emulated::Dallocx) dallocx = emulated::Dallocx;
  decltype(&emulated::Sdallocx) sdallocx = emulated::Sdallocx;
} jemalloc;

// What `jemalloc` held before guards were put in front of it.
constinit decltype(jemalloc) plain;

// jemalloc must never see a guarded block. The emulation can handle one, since
// it goes through next_allocator.
void RouteGuardedBlocksToEmulation() {
  plain = jemalloc;
  jemalloc.rallocx = [](void* block, size_t size, int flags) {
    if (!IsGuarded(block)) return plain.rallocx(block, size, flags);
    GuardedSizeBeforeFree(block);
    return emulated::Rallocx(block, size, flags);
  };
  jemalloc.xallocx = [](void* block, size_t size, size_t extra, int flags) {
    return (IsGuarded(block) ? emulated::Xallocx : plain.xallocx)(block, size,
                                                                  extra, flags);
  };
  jemalloc.sallocx = [](const void* block, int flags) {
    return (IsGuarded(block) ? emulated::Sallocx : plain.sallocx)(block, flags);
  };
  jemalloc.dallocx = [](void* block, int flags) {
    (IsGuarded(block) ? emulated::Dallocx : plain.dallocx)(block, flags);
  };
  jemalloc.sdallocx = [](void* block, size_t size, int flags) {
    (IsGuarded(block) ? emulated::Sdallocx : plain.sdallocx)(block, size,
                                                             flags);
  };
}

// Callers of this family use the whole of the size class that nallocx promises,
// so its own blocks are never guarded: an alignment that the pool refuses says
// so.
constexpr size_t kNeverGuarded = 2 * kPageSize;

[[gnu::noinline]] void* MallocxSlow(size_t size, int flags) {
  return AllocateAndSample({size, kNeverGuarded},
                           [&] { return jemalloc.mallocx(size, flags); });
}

[[gnu::noinline]] void* RallocxSlow(void* block, size_t size, int flags) {
  return AllocateAndSample({size, kNeverGuarded, block}, [&] {
    return jemalloc.rallocx(block, size, flags);
  });
}

[[gnu::noinline]] void DallocxSlow(void* block, int flags) {
  RecordFree(block);
  jemalloc.dallocx(block, flags);
}

}  // namespace

const link_map* ChooseAllocatorObject() {
  if (const link_map* object = FindNextDefinition("mallocx").object) {
    FindDefinition(object, "mallocx").BindTo(jemalloc.mallocx);
    FindDefinition(object, "rallocx").BindTo(jemalloc.rallocx);
    FindDefinition(object, "xallocx").BindTo(jemalloc.xallocx);
    FindDefinition(object, "sallocx").BindTo(jemalloc.sallocx);
    FindDefinition(object, "dallocx").BindTo(jemalloc.dallocx);
    FindDefinition(object, "sdallocx").BindTo(jemalloc.sdallocx);
  }
  return FindNextDefinition("malloc").object;
}

bool ReplacesAllocator() { return false; }

bool PrepareBackendForGuards() {
  if (NextAllocatorKind() != AllocatorKind::kJemalloc &&
      ProgramCallsAllocatorDirectly()) {
    return false;
  }
  RouteGuardedBlocksToEmulation();
  return true;
}

void FinishStartingBackend() {
  if (jemalloc.mallocx == emulated::Mallocx) {
    Log("jemalloc is not loaded, so the program keeps its usual allocator; to "
        "use jemalloc, add libjemalloc.so.2 to LD_PRELOAD after this library");
  }
}

extern "C" {

HEAPSIFT_EXPORT void* mallocx(size_t size, int flags) noexcept {
  if (CountdownExpires(size)) [[unlikely]] {
    return MallocxSlow(size, flags);
  }
  return jemalloc.mallocx(size, flags);
}

HEAPSIFT_EXPORT void* rallocx(void* block, size_t size, int flags) noexcept {
  if (CountdownExpires(size) || MayBeSampled(block)) [[unlikely]] {
    return RallocxSlow(block, size, flags);
  }
  return jemalloc.rallocx(block, size, flags);
}

// A change of size counts as a realloc; a refusal counts as nothing.
HEAPSIFT_EXPORT size_t xallocx(void* block, size_t size, size_t extra,
                               int flags) noexcept {
  const size_t before = jemalloc.sallocx(block, flags);
  const size_t after = jemalloc.xallocx(block, size, extra, flags);
  if (after == before) return after;
  if (MayBeSampled(block)) RecordFree(block);
  const size_t granted =
      after < size ? after : size + std::min(extra, after - size);
  if (CountdownExpires(granted)) {
    if (const uint64_t interval = PlanAllocation(granted).interval) {
      RecordAllocation(block, granted, interval);
    }
  }
  return after;
}

HEAPSIFT_EXPORT size_t sallocx(const void* block, int flags) noexcept {
  return jemalloc.sallocx(block, flags);
}

HEAPSIFT_EXPORT void dallocx(void* block, int flags) noexcept {
  if (MayBeSampled(block)) [[unlikely]] {
    return DallocxSlow(block, flags);
  }
  jemalloc.dallocx(block, flags);
}

HEAPSIFT_EXPORT void sdallocx(void* block, size_t size, int flags) noexcept {
  if (MayBeSampled(block)) [[unlikely]] {
    return DallocxSlow(block, flags);
  }
  jemalloc.sdallocx(block, size, flags);
}

}  // extern "C"
}  // namespace heapsift
