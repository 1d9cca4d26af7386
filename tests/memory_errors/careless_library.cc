// Before main, asks for more than the process may map and ignores the answer.

#include <sys/resource.h>

#include "tests/harness/subject.h"

SITE __attribute__((constructor)) void BuildLookupTable() {
  constexpr size_t kSize = 256 << 20;
  const rlimit limit = {kSize, kSize};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
  *static_cast<volatile char*>(heapsift::subject::Opaque(malloc(kSize))) = 1;
}
