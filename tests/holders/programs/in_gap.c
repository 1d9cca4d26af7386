/* Its only pointers lie in a mapping between its own segments. The kernel also
 * leaves such a gap in an older loader, and fills it with whatever is small. */

#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kCount = 2000, kLargestPage = 64 << 10 };

extern char etext;

static void* MakeRow(void) { return calloc(1, 1000); }

int main(void) {
  const uintptr_t gap = ((uintptr_t)&etext / kLargestPage + 2) * kLargestPage;
  void** table =
      mmap((void*)gap, kCount * sizeof(void*), PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if ((uintptr_t)table != gap) return 1;
  for (int i = 0; i < kCount; ++i) table[i] = MakeRow();
  puts("ready");
  fflush(stdout);
  pause();
}
