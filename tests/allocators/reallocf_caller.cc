// Hands a block from malloc to a function that mimalloc has and glibc lacks.

#include <cstdlib>

#include "tests/harness/subject.h"

extern "C" void* reallocf(void* block, size_t size);

int main() {
  void* block = reallocf(malloc(100), 100'000);
  REQUIRE(block != nullptr);
  free(block);
}
