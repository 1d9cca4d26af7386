// The program that `check` profiles. It allocates under known stacks, or, with
// an argument, names its C library.

#include "cli/test_program/stacks.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define HEAPSIFT_QUOTE_TEXT(text) #text
#define HEAPSIFT_QUOTE(macro) HEAPSIFT_QUOTE_TEXT(macro)

// The start files ask for glibc 2.34's __libc_start_main. Every glibc has the
// first version, and musl ignores versions.
asm(".symver FirstLibcStartMain, __libc_start_main@" HEAPSIFT_QUOTE(
    FIRST_GLIBC));

extern "C" {

[[gnu::weak]] const char* gnu_get_libc_version();

int FirstLibcStartMain(void* main, int argc, char** argv, void* init,
                       void* fini, void* loader_fini, void* stack_end);

int __wrap___libc_start_main(void* main, int argc, char** argv, void* init,
                             void* fini, void* loader_fini, void* stack_end) {
  return FirstLibcStartMain(main, argc, argv, init, fini, loader_fini,
                            stack_end);
}

}  // extern "C"

namespace heapsift::cli {
namespace {

template <bool kKeepFramePointer>
[[gnu::noinline]] void* Descend(int callers, size_t size) {
  if constexpr (kKeepFramePointer) {
    asm volatile("" : : "r"(__builtin_frame_address(0)));
  }
  // The barriers keep each level a real call, from one place.
  asm volatile("" : "+r"(callers), "+r"(size));
  void* block = callers == 0 ? std::malloc(size)
                             : Descend<kKeepFramePointer>(callers - 1, size);
  asm volatile("" : : "r"(block) : "memory");
  return block;
}

void AllocateUnderTestStacks() {
  // Ends a trial that hangs.
  alarm(20);
  std::free(Descend<true>(kCallers, kFramePointerBytes));
  std::free(Descend<false>(kCallers, kTableBytes));
}

}  // namespace
}  // namespace heapsift::cli

int main(int argc, char** /*argv*/) {
  if (argc == 1) {
    heapsift::cli::AllocateUnderTestStacks();
  } else if (gnu_get_libc_version != nullptr) {
    std::printf("libc: glibc %s\n", gnu_get_libc_version());
  } else {
    std::puts("libc: other");
  }
  return 0;
}
