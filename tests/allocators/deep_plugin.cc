// A plugin that trades blocks with libc and with its host.

#include <malloc.h>

#include <cstdlib>
#include <cstring>

#include "tests/harness/subject.h"

using heapsift::subject::Opaque;

// All are live at once, so that a missed free cannot hide behind a later sample
// at the same address.
SITE void CopyAndRelease() {
  char* copies[100];
  for (char*& copy : copies) copy = strdup("text");
  for (char* copy : copies) free(copy);
}

SITE void* GrowInPlugin(void* block) {
  REQUIRE(malloc_usable_size(block) >= 100);
  return Opaque(realloc(block, 100'000));
}

SITE void KeepInPlugin() {
  void* block = nullptr;
  REQUIRE(posix_memalign(&block, 64, 1000) == 0);
  Opaque(calloc(2, 100));
  Opaque(new char[30]);
  heapsift::subject::Leak(4);
}

extern "C" void* RunPlugin(void* hosts_block) {
  CopyAndRelease();
  KeepInPlugin();
  return GrowInPlugin(hosts_block);
}
