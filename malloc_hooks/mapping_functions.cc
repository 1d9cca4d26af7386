// The exported functions that map and unmap memory. Each passes the call on
// unchanged, and records it if it succeeded. libc's own calls do not come here.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/align.h"
#include "base/arch.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/own_function_binding.h"
#include "malloc_hooks/started.h"
#include "profiler/process/options.h"
#include "profiler/recorder/interpreters.h"
#include "profiler/recorder/regions.h"
#include "runtimes/drivers.h"
#include "unwind/process/object_locator.h"
#include "unwind/process/probed_memory.h"

namespace heapsift {
namespace {

using Slot = v2::RegionSlot;
using MapFunction = void*(void*, size_t, int, int, int, off_t);

constexpr NextFunction<MapFunction> next_mmap("mmap");
constexpr NextFunction<MapFunction> next_mmap64("mmap64");
constexpr NextFunction<int(void*, size_t)> next_munmap("munmap");
constexpr NextFunction<void*(void*, size_t, size_t, int, ...)> next_mremap(
    "mremap");
constexpr NextFunction<int(void*, size_t, int)> next_mprotect("mprotect");
constexpr NextFunction<void*(intptr_t)> next_sbrk("sbrk");

bool RecordsMappings() { return TryToStart() && RecordsRegions(); }

// Passes on the result of a call that may have made pages unreadable. Only the
// readers of scripts' frames remember which were not.
template <typename Result>
Result AfterUnmapping(Result result) {
  if (reads_scripts.load(std::memory_order_relaxed)) NoteUnmapping();
  return result;
}

// What an allocator maps is counted block by block.
uint16_t FlagsOf(const link_map* caller) {
  return caller == AllocatorObject() || HasHookedFunctions(caller)
             ? Slot::kOfAllocator
             : 0;
}

[[gnu::always_inline]] inline void* Map(MapFunction* next, void* address,
                                        size_t size, int protection, int flags,
                                        int fd, off_t offset) {
  void* start = next(address, size, protection, flags, fd, offset);
  if ((flags & MAP_FIXED) != 0) AfterUnmapping(start);
  if (start == MAP_FAILED || !TryToStart() || !ProcessIsProfiled())
    return start;
  const link_map* caller = ObjectAt(__builtin_return_address(0));
  const bool is_arena = flags == (MAP_PRIVATE | MAP_ANONYMOUS) &&
                        NoteMappingForRuntimes(caller, size);
  if (!RecordsRegions()) return start;
  RecordMapping(start, WholePages(size),
                (is_arena ? uint16_t{Slot::kOfAllocator} : FlagsOf(caller)) |
                    ((flags & MAP_ANONYMOUS) == 0 ? Slot::kOfFile : 0) |
                    ((flags & MAP_SHARED) != 0 ? Slot::kShared : 0) |
                    (protection == PROT_NONE ? Slot::kInaccessible : 0),
                (flags & MAP_FIXED) != 0);
  return start;
}

}  // namespace

// Under other names, since libc's headers may redirect the first two, and
// declare the third as variadic.
HEAPSIFT_EXPORT MapFunction WrapMmap asm("mmap");
void* WrapMmap(void* address, size_t size, int protection, int flags, int fd,
               off_t offset) {
  return Map(*next_mmap, address, size, protection, flags, fd, offset);
}

HEAPSIFT_EXPORT MapFunction WrapMmap64 asm("mmap64");
void* WrapMmap64(void* address, size_t size, int protection, int flags, int fd,
                 off_t offset) {
  // Newer musl has only the one name.
  return Map(*next_mmap64 != nullptr ? *next_mmap64 : *next_mmap, address, size,
             protection, flags, fd, offset);
}

HEAPSIFT_EXPORT void* WrapMremap(void*, size_t, size_t, int,
                                 void*) asm("mremap");
void* WrapMremap(void* old_start, size_t old_size, size_t size, int flags,
                 void* fixed_start) {
  const auto call = [&] {
    return AfterUnmapping(
        (*next_mremap)(old_start, old_size, size, flags, fixed_start));
  };
  if (!RecordsMappings()) return call();
  const Moment before = CurrentMoment();
  void* start = call();
  if (start == MAP_FAILED) return start;
  uint16_t kept = old_size == 0 ? Slot::kShared : 0;
  if ((flags & MREMAP_DONTUNMAP) == 0) {
    kept |= RecordUnmapping(old_start, WholePages(old_size), before);
  }
  RecordMapping(start, WholePages(size),
                kept | FlagsOf(ObjectAt(__builtin_return_address(0))),
                (flags & MREMAP_FIXED) != 0);
  return start;
}

extern "C" {

HEAPSIFT_EXPORT int munmap(void* start, size_t size) noexcept {
  const auto call = [&] { return AfterUnmapping((*next_munmap)(start, size)); };
  if (!RecordsMappings()) return call();
  const Moment before = CurrentMoment();
  const int result = call();
  if (result == 0) RecordUnmapping(start, WholePages(size), before);
  return result;
}

// Runtimes such as V8 reserve addresses, and take them into use with this.
HEAPSIFT_EXPORT int mprotect(void* start, size_t size,
                             int protection) noexcept {
  const int result = AfterUnmapping((*next_mprotect)(start, size, protection));
  const bool is_writable = (protection & PROT_WRITE) != 0;
  if (result == 0 && (is_writable || protection == PROT_NONE) &&
      RecordsMappings())
    RecordCommitment(start, WholePages(size), is_writable);
  return result;
}

HEAPSIFT_EXPORT void* sbrk(intptr_t increment) noexcept {
  if (increment == 0) return (*next_sbrk)(increment);
  const auto call = [&] { return AfterUnmapping((*next_sbrk)(increment)); };
  if (!RecordsMappings()) return call();
  const Moment before = CurrentMoment();
  void* old_end = call();
  if (old_end == MAP_FAILED) return old_end;
  if (increment > 0) {
    RecordMapping(old_end, increment,
                  FlagsOf(ObjectAt(__builtin_return_address(0))),
                  /*may_replace=*/false);
  } else {
    RecordUnmapping(static_cast<char*>(old_end) + increment, -increment,
                    before);
  }
  return old_end;
}

}  // extern "C"
}  // namespace heapsift
