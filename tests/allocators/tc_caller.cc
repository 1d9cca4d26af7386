// Allocates through each of tcmalloc's own names, and prints the totals.

#include <gperftools/tcmalloc.h>

#include <cstdlib>
#include <new>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

// Newer than Debian's tcmalloc.
extern "C" [[gnu::weak]] void tc_free_aligned_sized(void*, size_t, size_t);

namespace heapsift::subject {

using std::nothrow;

ENTRY_POINT(TcMalloc, tc_malloc(size), tc_free(block), kNatural);
ENTRY_POINT(TcSkipHandler, tc_malloc_skip_new_handler(size),
            tc_free_sized(block, size), kNatural);
ENTRY_POINT(TcCalloc, tc_calloc(size, 1), tc_cfree(block), kNatural);
ENTRY_POINT(TcRealloc, tc_realloc(nullptr, size), Opaque(tc_realloc(block, 0)),
            kNatural);
ENTRY_POINT(TcMemalign, tc_memalign(kWide, size), tc_free(block), kWide);
ENTRY_POINT(TcPosixMemalign, Memalign(tc_posix_memalign, size), tc_free(block),
            kWide);
ENTRY_POINT(TcValloc, tc_valloc(size), tc_free(block), kPageSize);
ENTRY_POINT(TcPvalloc, tc_pvalloc(size), tc_free(block), kPageSize,
            /*throws=*/false, /*rounds_to_pages=*/true);
ENTRY_POINT(TcFreeAlignedSized, tc_memalign(kWide, size),
            tc_free_aligned_sized != nullptr
                ? tc_free_aligned_sized(block, kWide, size)
                : tc_free(block),
            kWide);
ENTRY_POINT(TcFreedByFree, tc_malloc(size), free(block), kNatural);
ENTRY_POINT(TcMadeByMalloc, malloc(size), tc_free(block), kNatural);

ENTRY_POINT(TcNew, tc_new(size), tc_delete(block), kNatural);
ENTRY_POINT(TcNewSized, tc_new(size), tc_delete_sized(block, size), kNatural);
ENTRY_POINT(TcNewNothrow, tc_new_nothrow(size, nothrow),
            tc_delete_nothrow(block, nothrow), kNatural);
ENTRY_POINT(TcNewAligned, tc_new_aligned(size, kAlign),
            tc_delete_aligned(block, kAlign), kWide);
ENTRY_POINT(TcNewAlignedSized, tc_new_aligned(size, kAlign),
            tc_delete_sized_aligned(block, size, kAlign), kWide);
ENTRY_POINT(TcNewAlignedNothrow, tc_new_aligned_nothrow(size, kAlign, nothrow),
            tc_delete_aligned_nothrow(block, kAlign, nothrow), kWide);
ENTRY_POINT(TcArray, tc_newarray(size), tc_deletearray(block), kNatural);
ENTRY_POINT(TcArraySized, tc_newarray(size), tc_deletearray_sized(block, size),
            kNatural);
ENTRY_POINT(TcArrayNothrow, tc_newarray_nothrow(size, nothrow),
            tc_deletearray_nothrow(block, nothrow), kNatural);
ENTRY_POINT(TcArrayAligned, tc_newarray_aligned(size, kAlign),
            tc_deletearray_aligned(block, kAlign), kWide);
ENTRY_POINT(TcArrayAlignedSized, tc_newarray_aligned(size, kAlign),
            tc_deletearray_sized_aligned(block, size, kAlign), kWide);
ENTRY_POINT(TcArrayAlignedNothrow,
            tc_newarray_aligned_nothrow(size, kAlign, nothrow),
            tc_deletearray_aligned_nothrow(block, kAlign, nothrow), kWide);

void UseEveryName() {
  KeepSomeBlocks({kTcMalloc,
                  kTcSkipHandler,
                  kTcCalloc,
                  kTcRealloc,
                  kTcMemalign,
                  kTcPosixMemalign,
                  kTcValloc,
                  kTcPvalloc,
                  kTcFreedByFree,
                  kTcMadeByMalloc,
                  kTcFreeAlignedSized,
                  kTcNew,
                  kTcNewSized,
                  kTcNewNothrow,
                  kTcNewAligned,
                  kTcNewAlignedSized,
                  kTcNewAlignedNothrow,
                  kTcArray,
                  kTcArraySized,
                  kTcArrayNothrow,
                  kTcArrayAligned,
                  kTcArrayAlignedSized,
                  kTcArrayAlignedNothrow});
}

}  // namespace heapsift::subject

int main() { heapsift::subject::UseEveryName(); }
