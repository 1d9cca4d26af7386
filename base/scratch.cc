#include "base/scratch.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "absl/base/config.h"
#include "base/align.h"
#include "base/sparse.h"
#include "base/system.h"

namespace heapsift {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
// From the heap, where the sanitizer knows each block's bounds and lifetime.
void* AllocateScratch(size_t size) { return calloc(1, size); }
void FreeScratch(void* block, size_t /*size*/) { free(block); }
void* GrowScratch(void* block, size_t /*size*/, size_t new_size) {
  return realloc(block, new_size);
}
#else
namespace {

constexpr size_t kReservePages = 64;
HEAPSIFT_SPARSE alignas(
    kPageSize) constinit char reserve[kReservePages * kPageSize] = {};
// One bit for each page of the reserve.
constinit std::atomic<uint64_t> reserve_in_use = 0;

size_t PageCount(size_t size) { return RoundUp(size, kPageSize) / kPageSize; }

uint64_t PageMask(size_t first, size_t count) {
  return ~uint64_t{0} >> (kReservePages - count) << first;
}

// The block's first page in the reserve; out of range if it lies elsewhere.
size_t ReservePage(const void* block) {
  return (reinterpret_cast<uintptr_t>(block) -
          reinterpret_cast<uintptr_t>(reserve)) /
         kPageSize;
}

void* AllocateFromReserve(size_t size) {
  const size_t count = PageCount(size);
  for (size_t first = 0; count > 0 && first + count <= kReservePages; ++first) {
    const uint64_t mask = PageMask(first, count);
    uint64_t in_use = reserve_in_use.load();
    while ((in_use & mask) == 0) {
      if (reserve_in_use.compare_exchange_weak(in_use, in_use | mask)) {
        return memset(reserve + first * kPageSize, 0, size);
      }
    }
  }
  return nullptr;
}

}  // namespace

void* AllocateScratch(size_t size) {
  void* block = MapMemory(size);
  return block != nullptr ? block : AllocateFromReserve(size);
}

void FreeScratch(void* block, size_t size) {
  if (const size_t page = ReservePage(block); page < kReservePages) {
    reserve_in_use.fetch_and(~PageMask(page, PageCount(size)));
  } else {
    UnmapMemory(block, size);
  }
}

void* GrowScratch(void* block, size_t size, size_t new_size) {
  if (ReservePage(block) >= kReservePages) {
    void* moved = MappingOrNull(
        Syscall(SYS_mremap, block, size, new_size, MREMAP_MAYMOVE));
    if (moved != nullptr) return moved;
  }
  void* copy = AllocateScratch(new_size);
  if (copy == nullptr) return nullptr;
  memcpy(copy, block, size);
  FreeScratch(block, size);
  return copy;
}

#endif

}  // namespace heapsift
