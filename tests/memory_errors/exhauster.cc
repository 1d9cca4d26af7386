// Makes allocations that fail, and checks what the caller sees.

#include <sys/resource.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <new>

#include "tests/harness/subject.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
namespace heapsift::subject {

constexpr size_t kAddressSpace = 256 << 20;

// Leaks blocks until one fails, and returns how many did not.
SITE size_t Hoard(size_t size) {
  size_t count = 0;
  for (errno = 0; Opaque(malloc(size)) != nullptr; errno = 0) {
    REQUIRE(++count * size < kAddressSpace);
  }
  REQUIRE(errno == ENOMEM);
  return count;
}

SITE void AskInVain(size_t size) {
  errno = 0;
  REQUIRE(Opaque(malloc(size)) == nullptr && errno == ENOMEM);
}

SITE void NewInVain(size_t size) {
  try {
    operator delete(Opaque(operator new(size)));
  } catch (const std::bad_alloc&) {
    return;
  }
  REQUIRE(false);
}

// Its report takes several pages.
SITE void FailFarDown(int depth) {
  if (depth == 0) return AskInVain(kAddressSpace);
  FailFarDown(depth - 1);
}

// Prints the index of each allocation that fails.
SITE void TryMany() {
  for (int i = 0; i < 1000; ++i) {
    errno = 0;
    void* block = Opaque(malloc(24));
    if (block == nullptr) {
      REQUIRE(errno == ENOMEM);
      std::printf("%d\n", i);
    }
    free(block);
  }
}

namespace {

void LimitAddressSpace() {
  const rlimit limit = {kAddressSpace, kAddressSpace};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
}

void PrintHoard(size_t size) {
  dprintf(STDOUT_FILENO, "%zu\n", Hoard(size) * size);
}

void Probe() {
  for (int i = 0; i < 50; ++i) AskInVain(SIZE_MAX / 4);
}

void ProbeThenFail() {
  Probe();
  AskInVain(kAddressSpace);
}

void FailOften() {
  for (int i = 0; i < 100; ++i) AskInVain(kAddressSpace);
}

// For a heap limit of 1 MiB.
void StayUnderTheLimit() {
  for (int i = 0; i < 100; ++i) Churn(600'000);
  void* block = std::memset(malloc(600'000), 'x', 600'000);
  block = realloc(block, 700'000);
  REQUIRE(block != nullptr);
  REQUIRE(realloc(Opaque(block), 2'000'000) == nullptr && errno == ENOMEM);
  REQUIRE(static_cast<char*>(block)[599'999] == 'x');
  free(block);
}

int Main(int argc, char** argv) {
  LimitAddressSpace();
  return RunScenario(argc, argv,
                     {
                         {"hoard_large", [] { PrintHoard(8 << 20); }},
                         {"hoard_small", [] { PrintHoard(1000); }},
                         {"new", [] { NewInVain(kAddressSpace); }},
                         {"far_down", [] { FailFarDown(100); }},
                         {"probe", Probe},
                         {"probe_then_fail", ProbeThenFail},
                         {"fail_often", FailOften},
                         {"try_many", TryMany},
                         {"stay_under", StayUnderTheLimit},
                     });
}

}  // namespace
}  // namespace heapsift::subject
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
