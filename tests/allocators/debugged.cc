// Uses glibc's malloc debugging. It has no C++ runtime, whose first allocation
// would come too early for mcheck.

#include <mcheck.h>

#include <cstdlib>

#include "tests/harness/subject.h"

using heapsift::subject::Opaque;

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
SITE void KeepSomeBlocks() {
  Opaque(malloc(0x111));
  Opaque(calloc(2, 0x111));
  Opaque(realloc(Opaque(malloc(1)), 0x333));
  Opaque(aligned_alloc(64, 0x440));
  free(Opaque(malloc(0x555)));
}

SITE void KeepManyBlocks() {
  for (int i = 0; i < 100'000; ++i) Opaque(malloc(1000));
}
// NOLINTEND(clang-analyzer-unix.Malloc)

namespace {

void Overflow() {
  char* block = Opaque(static_cast<char*>(malloc(10)));
  // glibc's mark depends on the address, so no constant is sure to spoil it.
  block[10] = static_cast<char>(~block[10]);
  free(Opaque(block));
}

void OverflowUnderMcheck() {
  REQUIRE(mcheck(nullptr) == 0);
  Overflow();
}

void Trace() {
  mtrace();
  KeepSomeBlocks();
  muntrace();
}

}  // namespace

int main(int argc, char** argv) {
  return heapsift::subject::RunScenario(argc, argv,
                                        {{"overflow", Overflow},
                                         {"mcheck", OverflowUnderMcheck},
                                         {"trace", Trace},
                                         {"many", KeepManyBlocks}});
}
