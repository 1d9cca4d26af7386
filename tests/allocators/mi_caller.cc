// Mixes mimalloc's own functions with malloc and free, and prints the totals.

#include <mimalloc.h>

#include <cstdlib>
#include <cstring>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

extern "C" void* reallocf(void* block, size_t size);

namespace heapsift::subject {

ENTRY_POINT(MiMalloc, mi_malloc(size), mi_free(block), kNatural);
ENTRY_POINT(MiZalloc, mi_zalloc(size), mi_free_size(block, size), kNatural);
ENTRY_POINT(MiCalloc, mi_calloc(size, 1), mi_cfree(block), kNatural);
ENTRY_POINT(MiMallocn, mi_mallocn(1, size), mi_free(block), kNatural);
ENTRY_POINT(MiAligned, mi_malloc_aligned(size, kWide),
            mi_free_aligned(block, kWide), kWide);
ENTRY_POINT(MiAlignedAt, mi_calloc_aligned_at(1, size, kWide, 0),
            mi_free_size_aligned(block, size, kWide), kWide);
ENTRY_POINT(MiMemalign, mi_memalign(kWide, size), mi_free(block), kWide);
ENTRY_POINT(MiPosixMemalign, Memalign(mi_posix_memalign, size), free(block),
            kWide);
ENTRY_POINT(MiPvalloc, mi_pvalloc(size), mi_free(block), kPageSize,
            /*throws=*/false, /*rounds_to_pages=*/true);
ENTRY_POINT(MiNew, mi_new(size), mi_free(block), kNatural);
ENTRY_POINT(MiNewN, mi_new_n(size, 1), operator delete(block), kNatural);
ENTRY_POINT(MiRealloc, mi_realloc(nullptr, size), mi_free(block), kNatural);
ENTRY_POINT(MiInHeap, mi_heap_malloc(mi_heap_get_default(), size), free(block),
            kNatural);
ENTRY_POINT(MiFreedByFree, mi_malloc(size), free(block), kNatural);
ENTRY_POINT(MiMadeByMalloc, malloc(size), mi_free(block), kNatural);
ENTRY_POINT(MiMadeByNew, operator new(size), mi_free(block), kNatural);

SITE void* Begin() { return Opaque(malloc(100)); }
SITE void* Grow(void* block) { return Opaque(mi_recalloc(block, 3, 100'000)); }
SITE void* GrowOrFree(void* block) { return Opaque(reallocf(block, 5000)); }
SITE void* Copy() { return Opaque(mi_strdup("twelve bytes")); }
SITE void* InOwnHeap(mi_heap_t* heap, size_t size) {
  return Opaque(mi_heap_malloc_aligned(heap, size, kWide));
}

namespace {

void Resize() {
  free(Grow(Begin()));
  Grow(Begin());
  GrowOrFree(Begin());
  PrintTotals("Begin", 3, 300, 0, 0);
  PrintTotals("Grow", 2, 600'000, 1, 300'000);
  PrintTotals("GrowOrFree", 1, 5000, 1, 5000);
  free(Copy());
  Copy();
  PrintTotals("Copy", 2, 26, 1, 13);
}

void DestroyHeap() {
  mi_heap_t* heap = mi_heap_new();
  for (int i = 0; i < 100; ++i) {
    InOwnHeap(heap, 10);
    InOwnHeap(heap, 9990);
  }
  mi_heap_destroy(heap);
  PrintTotals("InOwnHeap", 200, 1'000'000, 0, 0);
}

void UseEveryKind() {
  KeepSomeBlocks({kMiMalloc, kMiZalloc, kMiCalloc, kMiMallocn, kMiAligned,
                  kMiAlignedAt, kMiMemalign, kMiPosixMemalign, kMiPvalloc,
                  kMiNew, kMiNewN, kMiRealloc, kMiInHeap, kMiFreedByFree,
                  kMiMadeByMalloc, kMiMadeByNew});
  Resize();
  DestroyHeap();
}

}  // namespace
}  // namespace heapsift::subject

int main() { heapsift::subject::UseEveryKind(); }
