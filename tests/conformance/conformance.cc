// Checks what every allocator promises; edges.cc has the rest. It knows nothing
// of the profiler.

#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tests/conformance/new_failures.h"
#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
namespace heapsift::subject {
namespace {

// No allocator sets this, so it shows whether errno was touched.
constexpr int kUntouched = EDOM;
constexpr size_t kSizes[] = {1,   8,    15,   16,     17,
                             100, 1000, 4096, 70'000, 3 << 20};
constexpr size_t kImpossibleSizes[] = {
    SIZE_MAX, SIZE_MAX - (1 << 20), size_t{PTRDIFF_MAX} + 1, PTRDIFF_MAX / 2};

bool IsAligned(const void* block, size_t alignment) {
  return block != nullptr &&
         reinterpret_cast<uintptr_t>(Opaque(block)) % alignment == 0;
}

bool IsFilledWith(const void* block, size_t size, char value) {
  const char* bytes = static_cast<const char*>(block);
  return std::all_of(bytes, bytes + size, [=](char c) { return c == value; });
}

void CheckBlocks(const std::vector<EntryPoint>& entries) {
  for (const EntryPoint& entry : entries) {
    std::printf("%s\n", entry.site);
    // malloc_usable_size cannot measure another heap's block.
    const bool foreign = LibcNamesHaveTheirOwnHeap() &&
                         std::string_view(entry.site).starts_with("ViaLibc");
    for (const size_t size : kSizes) {
      errno = kUntouched;
      void* block = entry.allocate(size);
      // Some allocators give a small block only the alignment that it can use.
      const bool small = size < 16 && entry.alignment == 16;
      REQUIRE(IsAligned(block, small ? 1 : entry.alignment));
      const size_t usable = foreign ? size : malloc_usable_size(block);
      REQUIRE(usable >= size);
      REQUIRE(foreign || !entry.rounds_to_pages || usable >= kPageSize);
      std::memset(block, 'x', usable);
      entry.release(block, size);
      REQUIRE(errno == kUntouched);
    }
  }
}

void MallocFamily() { CheckBlocks(MallocEntryPoints()); }
void Operators() { CheckBlocks(OperatorEntryPoints()); }

void EmptyBlocks() {
  for (const auto& entries : {MallocEntryPoints(), OperatorEntryPoints()}) {
    for (const EntryPoint& entry : entries) {
      std::printf("%s\n", entry.site);
      void* first = entry.allocate(0);
      void* second = entry.allocate(0);
      REQUIRE(first != nullptr && second != nullptr && first != second);
      entry.release(first, 0);
      entry.release(second, 0);
    }
  }
}

void NullPointers() {
  errno = kUntouched;
  free(nullptr);
  for (const EntryPoint& entry : OperatorEntryPoints()) {
    entry.release(nullptr, 0);
  }
  REQUIRE(malloc_usable_size(nullptr) == 0);
  REQUIRE(errno == kUntouched);
}

void ImpossibleSizes() {
  for (const EntryPoint& entry : MallocEntryPoints()) {
    std::printf("%s\n", entry.site);
    for (const size_t size : kImpossibleSizes) {
      // tcmalloc's pvalloc wraps around.
      if (entry.rounds_to_pages && size == SIZE_MAX) continue;
      REQUIRE(entry.allocate(size) == nullptr);
    }
  }
}

void Calloc() {
  for (const size_t size : kSizes) {
    free(std::memset(malloc(size), 'x', size));
    void* block = calloc(size, 1);
    REQUIRE(IsFilledWith(block, size, 0));
    free(block);
  }
  // The product wraps to 2.
  REQUIRE(calloc(Opaque(SIZE_MAX / 2 + 2), 2) == nullptr);
}

void Realloc() {
  size_t old_size = 10;
  void* block = std::memset(malloc(old_size), 'x', old_size);
  for (const size_t size : {100, 300'000, 5 << 20, 70'000, 3}) {
    block = realloc(block, size);
    REQUIRE(IsFilledWith(block, std::min(size, old_size), 'x'));
    std::memset(block, 'x', size);
    old_size = size;
  }
  for (const size_t size : kImpossibleSizes) {
    REQUIRE(realloc(Opaque(block), size) == nullptr);
  }
  REQUIRE(reallocarray(Opaque(block), Opaque(SIZE_MAX / 2 + 2), 2) == nullptr);
  REQUIRE(IsFilledWith(block, old_size, 'x'));
  free(block);
}

void Memalign() {
  for (size_t alignment = 8; alignment <= 4 << 20; alignment *= 2) {
    for (auto* allocate : {memalign, aligned_alloc}) {
      void* block = allocate(alignment, 100);
      REQUIRE(IsAligned(block, alignment));
      free(block);
    }
  }
}

void PosixMemalign() {
  int marker = 0;
  void* block = &marker;
  for (const size_t alignment : {0, 1, 4, 24, 100}) {
    REQUIRE(posix_memalign(&block, alignment, 100) == EINVAL);
  }
  for (const size_t size : kImpossibleSizes) {
    REQUIRE(posix_memalign(&block, 64, size) == ENOMEM);
  }
  REQUIRE(block == &marker);
}

void TuningAndStatistics() {
  REQUIRE(mallopt(M_ARENA_MAX, 2) == 1);
  constexpr size_t kSize = 50'000;
  const size_t before = mallinfo2().uordblks;
  void* block = malloc(kSize);
  REQUIRE(mallinfo2().uordblks >= before + kSize);
  free(block);
}

void SizedAndRetiredFrees() {
  const std::vector<EntryPoint> entries = ExtraMallocEntryPoints();
  CheckBlocks(entries);
  for (const EntryPoint& entry : entries) entry.release(nullptr, 0);
  // The size to give is the last that realloc was asked for.
  auto* free_with_size = reinterpret_cast<void (*)(void*, size_t)>(
      dlsym(RTLD_DEFAULT, "free_sized"));
  for (const size_t size : kSizes) {
    free_with_size(realloc(malloc(1000), size), size);
  }
}

void KnownTotals() { KeepSomeBlocks(AllEntryPoints()); }

int Main(int argc, char** argv) {
  // A failure then follows the name of the entry point that was being checked.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  return RunScenario(argc, argv,
                     {
                         {"malloc_family", MallocFamily},
                         {"operators", Operators},
                         {"empty_blocks", EmptyBlocks},
                         {"null_pointers", NullPointers},
                         {"impossible_sizes", ImpossibleSizes},
                         {"calloc", Calloc},
                         {"realloc", Realloc},
                         {"memalign", Memalign},
                         {"posix_memalign", PosixMemalign},
                         {"tuning_and_statistics", TuningAndStatistics},
                         {"sized_and_retired_frees", SizedAndRetiredFrees},
                         {"new_failures", CheckNewFailures},
                         {"known_totals", KnownTotals},
                     });
}

}  // namespace
}  // namespace heapsift::subject
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
