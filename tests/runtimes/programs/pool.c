/* Reports the blocks of a pool that lies inside one block from malloc. With
 * OWN_MALLOC, malloc is in the executable too. */

#include <stdlib.h>

#include "heapsift.h"

#ifdef OWN_MALLOC
void* malloc(size_t size) {
  static char space[16 << 20] __attribute__((aligned(16)));
  static size_t used;
  used += (size + 15) / 16 * 16;
  return space + sizeof space - used;
}
void free(void* block) { (void)block; }
#endif

__attribute__((noinline)) char* NewSlab(void) { return malloc(1 << 20); }

__attribute__((noinline)) void TakeFromPool(char* slab) {
  for (int i = 0; i < 1000; ++i) heapsift_record_alloc(slab + 100 * i, 100);
}

int main(void) {
  char* slab = NewSlab();
  TakeFromPool(slab);
  for (int i = 0; i < 400; ++i) heapsift_record_free(slab + 100 * i);
  heapsift_record_alloc(NULL, 1);
  heapsift_record_free(NULL);
  return 0;
}
