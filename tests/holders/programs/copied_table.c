/* Its only pointers lie in a private copy of a file under /dev. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kCount = 2000, kSize = kCount * sizeof(void*) };

void** table;

static void* MakeRow(void) { return calloc(1, 1000); }

int main(void) {
  const int fd = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
  if (fd < 0 || ftruncate(fd, kSize) != 0) return 1;
  table = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
  if (table == MAP_FAILED) return 1;
  for (int i = 0; i < kCount; ++i) table[i] = MakeRow();
  puts("ready");
  fflush(stdout);
  pause();
}
