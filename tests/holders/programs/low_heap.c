/* At a fixed address, its heap lies where ordinary numbers do. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kCount = 2000 };

void* list;
uintptr_t numbers[kCount];

static void* Prepend(void* next) {
  void** node = calloc(1, 1000);
  if (node != NULL) *node = next;
  return node;
}

int main(void) {
  for (int i = 0; i < kCount; ++i) {
    list = Prepend(list);
    numbers[i] = (uintptr_t)list + 1 + i % 15;
  }
  puts("ready");
  fflush(stdout);
  pause();
}
