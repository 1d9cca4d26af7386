// Calls one function of its allocator's, which must be answered for a
// guarded block.

#include <cstdlib>

#include "tests/harness/subject.h"

#ifdef ASK_JEMALLOC
#include <jemalloc/jemalloc.h>
size_t SizeOf(void* block) { return sallocx(block, 0); }
#else
#include <gperftools/tcmalloc.h>
size_t SizeOf(void* block) { return tc_malloc_size(block); }
#endif

int main() {
  void* block = malloc(101);
  REQUIRE(SizeOf(block) == 101);
  free(block);
}
