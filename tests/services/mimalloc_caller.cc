// Hands blocks between mimalloc's own functions and the standard ones.

#include "tests/harness/subject.h"

extern "C" void* mi_malloc(size_t size);
extern "C" void mi_free(void* block);

int main() {
  for (size_t size = 1; size <= 1 << 20; size *= 2) {
    std::free(mi_malloc(size));
    mi_free(std::malloc(size));
  }
}
