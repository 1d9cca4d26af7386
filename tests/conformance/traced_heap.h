// What the replacement operators allocate from. Each call prints a line, and a
// block is not at the address that malloc gave, so no other free accepts it.

#ifndef TESTS_CONFORMANCE_TRACED_HEAP_H_
#define TESTS_CONFORMANCE_TRACED_HEAP_H_

#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

namespace heapsift::subject {

inline constexpr size_t kTracedHeaderSize = 256;

inline void* TracedNew(size_t size) {
  std::puts("  replaced new");
  void* base = std::aligned_alloc(kTracedHeaderSize, kTracedHeaderSize + size);
  REQUIRE(base != nullptr);
  return static_cast<char*>(base) + kTracedHeaderSize;
}

inline void TracedDelete(void* block) {
  std::puts("  replaced delete");
  if (block != nullptr) {
    std::free(static_cast<char*>(block) - kTracedHeaderSize);
  }
}

}  // namespace heapsift::subject

#endif  // TESTS_CONFORMANCE_TRACED_HEAP_H_
