// Uses jemalloc's mallocx family, checks the blocks, and prints the totals.

#include <jemalloc/jemalloc.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {

constexpr int kWideFlag = MALLOCX_LG_ALIGN(8);

ENTRY_POINT(Dallocx, mallocx(size, 0), dallocx(block, 0), kNatural);
ENTRY_POINT(Sdallocx, mallocx(size, 0), sdallocx(block, size, 0), kNatural);
ENTRY_POINT(Aligned, mallocx(size, kWideFlag), sdallocx(block, size, kWideFlag),
            kWide);
ENTRY_POINT(Zeroed, mallocx(size, MALLOCX_ZERO), dallocx(block, 0), kNatural);
ENTRY_POINT(Uncached, mallocx(size, MALLOCX_TCACHE_NONE),
            dallocx(block, MALLOCX_TCACHE_NONE), kNatural);
ENTRY_POINT(FreedByFree, mallocx(size, 0), free(block), kNatural);
ENTRY_POINT(MadeByMalloc, malloc(size), sdallocx(block, size, 0), kNatural);

SITE void* Allocate(size_t size, int flags) {
  return Opaque(mallocx(size, flags));
}
SITE void* Move(void* block, size_t size, int flags) {
  return Opaque(rallocx(block, size, flags));
}
SITE size_t ResizeInPlace(void* block, size_t size) {
  return Opaque(xallocx(block, size, 0, 0));
}
// So large that it is sampled at the default interval too.
SITE void LeakBlock() { REQUIRE(Opaque(mallocx(64 << 20, 0)) != nullptr); }

namespace {

constexpr size_t kImpossibleSize = PTRDIFF_MAX / 2;

bool Holds(const void* block, size_t from, size_t to, char value) {
  const char* bytes = static_cast<const char*>(block);
  return std::all_of(bytes + from, bytes + to,
                     [=](char c) { return c == value; });
}

void EntryPoints() {
  KeepSomeBlocks({kDallocx, kSdallocx, kAligned, kZeroed, kUncached,
                  kFreedByFree, kMadeByMalloc});
}

void Flags() {
  size_t objects = 0;
  size_t bytes = 0;
  for (const size_t size : {8, 100, 5000, 300'000}) {
    for (const int shift : {0, 6, 12, 16}) {
      const int alignment = MALLOCX_LG_ALIGN(shift);
      const uintptr_t mask = (uintptr_t{1} << shift) - 1;
      // Leaves dirty memory for the blocks below to reuse.
      for (const size_t dirty : {size, 3 * size}) {
        dallocx(std::memset(mallocx(dirty, alignment), 'x', dirty), 0);
      }
      void* block = Allocate(size, alignment | MALLOCX_ZERO);
      const size_t usable = sallocx(block, 0);
      REQUIRE((reinterpret_cast<uintptr_t>(block) & mask) == 0);
      REQUIRE(usable >= size);
      REQUIRE(Holds(block, 0, usable, 0));
      std::memset(block, 'y', usable);
      block = Move(block, 3 * size, alignment | MALLOCX_ZERO);
      REQUIRE((reinterpret_cast<uintptr_t>(block) & mask) == 0);
      REQUIRE(Holds(block, 0, size, 'y'));
      REQUIRE(Holds(block, usable, std::max(usable, 3 * size), 0));
      dallocx(block, 0);
      ++objects;
      bytes += size;
    }
  }
  PrintTotals("Allocate", objects, bytes, 0, 0);
  PrintTotals("Move", objects, 3 * bytes, 0, 0);
}

void Rallocx() {
  void* block = std::memset(Allocate(100, 0), 'x', 100);
  for (const size_t size : {101, 300'000, 50}) block = Move(block, size, 0);
  REQUIRE(Holds(block, 0, 50, 'x'));
  PrintTotals("Allocate", 1, 100, 0, 0);
  PrintTotals("Move", 3, 300'151, 1, 50);
}

// The block stays live, and can still be freed; a failure counts for nothing.
void Failures() {
  REQUIRE(Allocate(kImpossibleSize, 0) == nullptr);
  void* kept = std::memset(Allocate(1000, 0), 'x', 1000);
  void* freed = Allocate(3000, 0);
  for (void* block : {kept, freed}) {
    REQUIRE(Move(block, kImpossibleSize, 0) == nullptr);
    REQUIRE(Move(block, kImpossibleSize, kWideFlag) == nullptr);
    // A small block cannot grow in place.
    REQUIRE(ResizeInPlace(block, 1 << 20) == sallocx(block, 0));
  }
  REQUIRE(Holds(kept, 0, 1000, 'x'));
  dallocx(freed, 0);
  PrintTotals("Allocate", 2, 4000, 1, 1000);
  PrintTotals("Move", 0, 0, 0, 0);
  PrintTotals("ResizeInPlace", 0, 0, 0, 0);
}

// Needs the real jemalloc, which shrinks a large block and grows it back.
void Xallocx() {
  constexpr size_t kLarge = 4 << 20;
  constexpr size_t kSmall = 1 << 20;
  void* kept = Allocate(kLarge, 0);
  void* freed = Allocate(kLarge, 0);
  REQUIRE(ResizeInPlace(kept, kSmall) == kSmall);
  REQUIRE(ResizeInPlace(freed, kSmall) == kSmall);
  REQUIRE(ResizeInPlace(kept, 2 * kSmall) == 2 * kSmall);
  sdallocx(freed, kSmall, 0);
  PrintTotals("Allocate", 2, 2 * kLarge, 0, 0);
  PrintTotals("ResizeInPlace", 3, 4 * kSmall, 1, 2 * kSmall);
}

int Main(int argc, char** argv) {
  LeakBlock();
  return RunScenario(argc, argv,
                     {
                         {"entry_points", EntryPoints},
                         {"flags", Flags},
                         {"rallocx", Rallocx},
                         {"failures", Failures},
                         {"xallocx", Xallocx},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
