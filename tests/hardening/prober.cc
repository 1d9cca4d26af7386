// Tries the protections of an aarch64 CPU on the preloaded library.

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <cstdint>

#include "tests/harness/subject.h"

namespace heapsift::subject {

// Calls past the landing pad of the library's malloc.
void MissLandingPad() {
  char* function = static_cast<char*>(dlsym(RTLD_DEFAULT, "malloc"));
  reinterpret_cast<void* (*)(size_t)>(function + 4)(1);
}

// Reaches the library's assembly, and code that only reports run.
void UseRarePaths() {
  REQUIRE(Opaque(&syscall)(SYS_getpid) == getpid());
  void* block = Opaque(std::malloc(10));
  std::free(Opaque(block));
  std::free(block);  // NOLINT(clang-analyzer-unix.Malloc)
}

SITE void* TaggedSite() { return Opaque(std::malloc(1000)); }

void FreeWithAnotherTag() {
  TaggedSite();
  const auto address = reinterpret_cast<uintptr_t>(TaggedSite());
  std::free(reinterpret_cast<void*>(address | uintptr_t{0x2a} << 56));
}

// Exits with 0 if the CPU and the kernel have BTI.
void AskForBti() {
  constexpr uint64_t kBti = 1 << 17;
  _exit((getauxval(AT_HWCAP2) & kBti) != 0 ? 0 : 1);
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  namespace subject = heapsift::subject;
  return subject::RunScenario(argc, argv,
                              {{"has_bti", subject::AskForBti},
                               {"miss_landing_pad", subject::MissLandingPad},
                               {"rare_paths", subject::UseRarePaths},
                               {"other_tag", subject::FreeWithAnotherTag}});
}
