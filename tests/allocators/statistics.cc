// Checks what the allocator says about a heap of known size.

#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_extension_c.h>
#include <malloc.h>

#include <array>
#include <cstring>
#include <fstream>

#include "tests/harness/subject.h"

// mallinfo is deprecated, but old services still call it.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace heapsift::subject {
namespace {

constexpr size_t kBlockSize = 1 << 20;
constexpr size_t kHeapSize = 64 * kBlockSize;
// Room for the blocks of the C and C++ runtimes.
constexpr size_t kSlack = kBlockSize;

std::array<void*, kHeapSize / kBlockSize> blocks;

void Fill() {
  for (void*& block : blocks) {
    block = std::memset(malloc(kBlockSize), 'x', kBlockSize);
  }
}

void Empty() {
  for (void* block : blocks) free(block);
}

size_t Property(const char* name) {
  size_t value = 0;
  size_t c_value = 0;
  REQUIRE(MallocExtension::instance()->GetNumericProperty(name, &value));
  REQUIRE(MallocExtension_GetNumericProperty(name, &c_value) != 0);
  REQUIRE(value == c_value);
  return value;
}

size_t ResidentBytes() {
  size_t mapped = 0;
  size_t resident = 0;
  REQUIRE(!(std::ifstream("/proc/self/statm") >> mapped >> resident).fail());
  return resident * getpagesize();
}

// `in_use` must rise and fall with the heap.
template <typename InUse>
void CheckFollowsTheHeap(InUse in_use) {
  REQUIRE(in_use() < kSlack);
  Fill();
  REQUIRE(in_use() >= kHeapSize && in_use() < kHeapSize + kSlack);
  Empty();
  REQUIRE(in_use() < kSlack);
}

template <auto kMallinfo>
void CheckMallinfo() {
  CheckFollowsTheHeap([]() -> size_t {
    const auto info = kMallinfo();
    REQUIRE(info.arena + info.hblkhd >= info.uordblks);
    return info.uordblks + info.hblkhd;
  });
  REQUIRE(static_cast<size_t>(kMallinfo().fordblks) >= kHeapSize / 2);
}

void Properties() {
  CheckFollowsTheHeap(
      [] { return Property("generic.current_allocated_bytes"); });
  REQUIRE(Property("generic.heap_size") >= kHeapSize);
  MallocExtension::instance()->ReleaseFreeMemory();
  REQUIRE(Property("tcmalloc.pageheap_unmapped_bytes") >= kHeapSize);
  REQUIRE(Property("generic.total_physical_bytes") < kHeapSize / 2);

  constexpr char kLimit[] = "tcmalloc.max_total_thread_cache_bytes";
  REQUIRE(MallocExtension::instance()->SetNumericProperty(kLimit, 5 << 20));
  REQUIRE(Property(kLimit) == 5 << 20);
  size_t value = 0;
  REQUIRE(!MallocExtension::instance()->GetNumericProperty("unknown", &value));
}

void Trim() {
  // Or tcmalloc gives pages back by itself.
  MallocExtension::instance()->SetMemoryReleaseRate(0);
  Fill();
  Empty();
  const size_t before = ResidentBytes();
  REQUIRE(malloc_trim(0) == 1);
  REQUIRE(ResidentBytes() + kHeapSize / 2 < before);
}

void Stats() {
  Fill();
  malloc_stats();
}

void Info() {
  Fill();
  REQUIRE(malloc_info(1, stdout) != 0);
  REQUIRE(malloc_info(0, stdout) == 0);
}

int Main(int argc, char** argv) {
  return RunScenario(argc, argv,
                     {
                         {"mallinfo", CheckMallinfo<mallinfo>},
                         {"mallinfo2", CheckMallinfo<mallinfo2>},
                         {"properties", Properties},
                         {"malloc_trim", Trim},
                         {"malloc_stats", Stats},
                         {"malloc_info", Info},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
