/* A library with an allocator of its own, and a function that only maps. */

#include <string.h>
#include <sys/mman.h>

#include "tests/hosts/portable.h"

static const size_t kMiB = 1 << 20;

static char* next;
static char* end;

__attribute__((always_inline)) static inline char* Map(size_t size) {
  char* start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED);
  return start;
}

static SITE void AllocateChunk(size_t size) {
  next = Map(size);
  end = next + size;
}

static SITE char* PoolAllocate(size_t chunk_size) {
  if (next == end) AllocateChunk(chunk_size);
  next += kMiB;
  return next - kMiB;
}

/* Each of these takes a mebibyte. */
void NewColumn(size_t chunk_size) { memset(PoolAllocate(chunk_size), 1, kMiB); }
void NewBuffer(size_t size) { memset(Map(size), 1, kMiB); }
