// Fibers, and memory for their stacks.

#ifndef TESTS_UNWINDERS_FIBER_H_
#define TESTS_UNWINDERS_FIBER_H_

#include <sys/mman.h>
#include <ucontext.h>

#include <cstddef>

#include "tests/harness/subject.h"

namespace heapsift::subject {

inline const size_t kPageBytes = getpagesize();
inline constexpr size_t kStackBytes = 128 << 10;  // The least on aarch64.

inline void Protect(void* start, size_t size, int protection) {
  REQUIRE(mprotect(start, size, protection) == 0);
}

// Maps `size` writable bytes, with an unreadable page above them.
inline char* MapMemory(size_t size) {
  void* start = mmap(nullptr, size + kPageBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED);
  Protect(start, size, PROT_READ | PROT_WRITE);
  return static_cast<char*>(start);
}

inline void RunOnFiber(void (*work)(), char* stack = MapMemory(kStackBytes),
                       size_t size = kStackBytes) {
  ucontext_t origin;
  ucontext_t fiber;
  REQUIRE(getcontext(&fiber) == 0);
  fiber.uc_stack.ss_sp = stack;
  fiber.uc_stack.ss_size = size;
  fiber.uc_link = &origin;
  makecontext(&fiber, work, 0);
  REQUIRE(swapcontext(&origin, &fiber) == 0);
}

using Misleader = void* (*)(void* bait);

inline Misleader current_misleader = nullptr;
inline char* current_bait = nullptr;

SITE inline void MisleadingFiber() {
  for (int i = 0; i < Opaque(20); ++i) {
    std::free(current_misleader(current_bait));
  }
}

// Calls `misleader` 20 times on a fiber. The bait lies just above the stack,
// where a caller's frame would be.
inline void MisleadOnFiber(Misleader misleader,
                           char* stack = MapMemory(kStackBytes),
                           size_t size = kStackBytes) {
  current_misleader = misleader;
  current_bait = stack + size + 128;
  RunOnFiber(MisleadingFiber, stack, size);
}

}  // namespace heapsift::subject

#endif  // TESTS_UNWINDERS_FIBER_H_
