// Passes blocks from malloc to jemalloc's own functions.

#include <jemalloc/jemalloc.h>

#include <cstring>

#include "tests/harness/subject.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
namespace heapsift::subject {
namespace {

constexpr size_t kSize = 101;

char* GuardedBlock() {
  auto* block = static_cast<char*>(Opaque(malloc(kSize)));
  REQUIRE(sallocx(block, 0) == kSize);
  return block;
}

void PassGuardedBlocks() {
  sdallocx(GuardedBlock(), kSize, 0);
  dallocx(GuardedBlock(), 0);

  char* block = GuardedBlock();
  std::memset(block, 'x', kSize);
  REQUIRE(xallocx(block, 5000, 0, 0) == kSize);
  block = static_cast<char*>(rallocx(block, 5000, MALLOCX_ZERO));
  REQUIRE(block[kSize - 1] == 'x' && block[kSize] == 0 && block[4999] == 0);
  REQUIRE(sallocx(block, 0) == nallocx(5000, 0));
  sdallocx(block, 5000, 0);

  void* unguarded = mallocx(kSize, 0);
  REQUIRE(sallocx(unguarded, 0) == nallocx(kSize, 0));
  dallocx(unguarded, 0);
}

void FreeTwice() {
  char* block = GuardedBlock();
  sdallocx(block, kSize, 0);
  dallocx(block, 0);
}

int Main(int argc, char** argv) {
  return RunScenario(
      argc, argv,
      {
          {"guarded_blocks", PassGuardedBlocks},
          {"double_free", FreeTwice},
          {"any_block", [] { sdallocx(malloc(kSize), kSize, 0); }},
      });
}

}  // namespace
}  // namespace heapsift::subject
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
