// Uses the heap correctly, and checks which of its blocks are guarded.

#include <dlfcn.h>
#include <gperftools/malloc_extension_c.h>
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <thread>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

constexpr size_t kOddSize = 101;

// Every allocator rounds an odd size up, but the pool does not.
bool IsGuarded(void* block, size_t odd_size = kOddSize) {
  REQUIRE(block != nullptr);
  return malloc_usable_size(block) == odd_size;
}

bool NextIsGuarded(size_t odd_size = kOddSize) {
  void* block = malloc(odd_size);
  const bool guarded = IsGuarded(block, odd_size);
  free(block);
  return guarded;
}

bool Holds(const void* block, size_t size, char value) {
  const char* bytes = static_cast<const char*>(block);
  return std::all_of(bytes, bytes + size, [=](char c) { return c == value; });
}

void EveryEntryPoint() {
  for (const EntryPoint& entry : AllEntryPoints()) {
    dprintf(STDOUT_FILENO, "%s\n", entry.site);
    // One block for each side.
    for (int i = 0; i < Opaque(2); ++i) {
      void* block = entry.allocate(kOddSize);
      REQUIRE(entry.rounds_to_pages || IsGuarded(block));
      REQUIRE(reinterpret_cast<uintptr_t>(block) % entry.alignment == 0);
      std::memset(block, 'x', malloc_usable_size(block));
      entry.release(block, kOddSize);
    }
  }
}

// In, out of and back into the pool.
void Realloc() {
  void* block = nullptr;
  size_t old_size = 0;
  for (const size_t size : {11, 5001, 65'535, 65'537, 900'001, 301, 3}) {
    block = realloc(block, size);
    REQUIRE(IsGuarded(block, size) == (size <= 65'536));
    REQUIRE(Holds(block, std::min(size, old_size), 'x'));
    std::memset(block, 'x', size);
    old_size = size;
  }
  free(block);
}

// The first block is too large for the pool, and the second is not.
void ShrinkLargeBlock() {
  void* block = std::memset(malloc(100'000), 'x', 100'000);
  block = realloc(block, kOddSize);
  REQUIRE(Holds(block, kOddSize, 'x'));
  free(block);
}

// Enough blocks that slots are used again.
void Calloc() {
  for (int i = 0; i < 5000; ++i) {
    void* block = calloc(kOddSize, 1);
    REQUIRE(IsGuarded(block) && Holds(block, kOddSize, 0));
    free(std::memset(block, 'x', kOddSize));
  }
}

// Prints how many of 50,000 blocks of each size were guarded.
void CountGuarded() {
  constexpr size_t kSizes[] = {1, 101, 4001, 60'001};
  int counts[std::size(kSizes)] = {};
  for (int round = 0; round < 50'000; ++round) {
    for (size_t i = 0; i < std::size(kSizes); ++i) {
      counts[i] += NextIsGuarded(kSizes[i]) ? 1 : 0;
    }
  }
  for (const int count : counts) std::printf("%d\n", count);
}

// Returns how many of more blocks than the pool holds were guarded.
int HoldManyBlocks() {
  static void* blocks[6000];
  int guarded = 0;
  for (void*& block : blocks) {
    block = malloc(kOddSize);
    guarded += IsGuarded(block) ? 1 : 0;
    std::memset(block, 'x', kOddSize);
  }
  for (void* block : blocks) {
    REQUIRE(Holds(block, kOddSize, 'x'));
    free(block);
  }
  return guarded;
}

void FullPool() {
  const int guarded = HoldManyBlocks();
  REQUIRE(guarded > 3000 && guarded <= 3072);
  REQUIRE(NextIsGuarded());
}

void MappingLimit() {
  // The allocator gets its memory, and the profiler its tables, beforehand.
  REQUIRE(mallopt(M_TRIM_THRESHOLD, 1 << 30) == 1);
  REQUIRE(mallopt(M_MMAP_MAX, 0) == 1);
  Churn(32 << 20);
  HoldManyBlocks();
  constexpr size_t kSize = kPageSize << 22;
  auto* const region = static_cast<char*>(
      mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(region != MAP_FAILED);
  char* page = region;
  while (page < region + kSize && mprotect(page, kPageSize, PROT_READ) == 0) {
    page += 2 * kPageSize;
  }
  if (page == region + kSize) {
    std::puts("no limit");
    return;
  }
  // The kernel grants one more, which the profiler may take, and then no `brk`.
  Opaque(
      mmap(nullptr, kPageSize, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  REQUIRE(HoldManyBlocks() < 100);
  REQUIRE(munmap(region, kSize) == 0);
  REQUIRE(NextIsGuarded());
}

void ThreadsAndForks() {
  std::thread threads[4];
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      for (int i = 0; i < 2000; ++i) Churn(kOddSize);
    });
  }
  for (int i = 0; i < 5; ++i) {
    void* inherited = malloc(kOddSize);
    RunInChild(fork, [&] {
      free(inherited);
      REQUIRE(NextIsGuarded());
    });
    free(inherited);
  }
  for (std::thread& thread : threads) thread.join();
}

// These call MallocExtension's virtual methods.
#define FIND(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(RTLD_DEFAULT, #name))

void AskMallocExtension() {
  const auto size_of = FIND(MallocExtension_GetAllocatedSize);
  const auto owner_of = FIND(MallocExtension_GetOwnership);
  void* guarded = malloc(kOddSize);
  void* ordinary = malloc(100'001);
  REQUIRE(size_of(guarded) == kOddSize && size_of(ordinary) > 100'001);
  REQUIRE(owner_of(guarded) == MallocExtension_kOwned);
  REQUIRE(owner_of(ordinary) == MallocExtension_kOwned);
  REQUIRE(owner_of(&guarded) == MallocExtension_kNotOwned);
  free(guarded);
  free(ordinary);
}

// Prints the file that holds MallocExtension::GetAllocatedSize.
void LocateSizeMethod() {
  constexpr size_t kGetAllocatedSize = 22;
  const auto instance = reinterpret_cast<void*** (*)()>(
      dlsym(RTLD_DEFAULT, "_ZN15MallocExtension8instanceEv"));
  Dl_info place;
  REQUIRE(dladdr((*instance())[kGetAllocatedSize], &place) != 0);
  std::puts(place.dli_fname);
}

int Main(int argc, char** argv) {
  return RunScenario(
      argc, argv,
      {
          {"entry_points", EveryEntryPoint},
          {"realloc", Realloc},
          {"shrink", ShrinkLargeBlock},
          {"calloc", Calloc},
          {"count_guarded", CountGuarded},
          {"full_pool", FullPool},
          {"mapping_limit", MappingLimit},
          {"threads_and_forks", ThreadsAndForks},
          {"malloc_extension", AskMallocExtension},
          {"size_method", LocateSizeMethod},
          {"known_totals", [] { KeepSomeBlocks(AllEntryPoints()); }},
      });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
