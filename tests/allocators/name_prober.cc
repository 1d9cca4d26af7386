// Prints which allocators' names it finds, as programs do to choose a way of
// freeing. It frees through each one that it finds by name.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

extern "C" [[gnu::weak]] void sdallocx(void*, size_t, int);

SITE void* MakeBlock() { return heapsift::subject::Opaque(malloc(100)); }

int main() {
  std::printf("weak %d\n", static_cast<int>(sdallocx != nullptr));
  if (sdallocx != nullptr) sdallocx(MakeBlock(), 100, 0);
  for (const char* name : {"dallocx", "tc_free", "mi_free"}) {
    void* found = dlsym(RTLD_DEFAULT, name);
    std::printf("%s %d\n", name, static_cast<int>(found != nullptr));
    if (found == nullptr) continue;
    reinterpret_cast<void (*)(void*, int)>(found)(MakeBlock(), 0);
  }
}
