// glibc's statistics and tuning calls, answered from tcmalloc. Left to glibc,
// they would describe its idle heap.

#include <gperftools/malloc_extension_c.h>
#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "malloc_hooks/hooks.h"

extern "C" void tc_malloc_stats() noexcept;

namespace {

size_t Property(const char* name) {
  size_t value = 0;
  MallocExtension_GetNumericProperty(name, &value);
  return value;
}

size_t ReleasedBytes() { return Property("tcmalloc.pageheap_unmapped_bytes"); }

// As in glibc, arena = uordblks + fordblks, and released memory is in none.
struct mallinfo2 ReadUsage() {
  struct mallinfo2 usage {};
  usage.uordblks = Property("generic.current_allocated_bytes");
  const size_t released = ReleasedBytes();
  // Other threads allocate between these readings.
  usage.arena =
      std::max(Property("generic.heap_size") - released, usage.uordblks);
  usage.fordblks = usage.arena - usage.uordblks;
  usage.keepcost =
      std::min(Property("tcmalloc.pageheap_free_bytes"), usage.fordblks);
  usage.fsmblks = usage.fordblks - usage.keepcost;
  return usage;
}

struct mallinfo ReadNarrowUsage() {
  const auto narrow = [](size_t value) {
    return static_cast<int>(std::min<size_t>(value, INT_MAX));
  };
  const struct mallinfo2 wide = ReadUsage();
  struct mallinfo usage {};
  usage.arena = narrow(wide.arena);
  usage.uordblks = narrow(wide.uordblks);
  usage.fordblks = narrow(wide.fordblks);
  usage.fsmblks = narrow(wide.fsmblks);
  usage.keepcost = narrow(wide.keepcost);
  return usage;
}

}  // namespace

extern "C" {

HEAPSIFT_EXPORT struct mallinfo2 mallinfo2() noexcept { return ReadUsage(); }
HEAPSIFT_EXPORT struct mallinfo2 tc_mallinfo2() noexcept { return ReadUsage(); }
HEAPSIFT_EXPORT struct mallinfo mallinfo() noexcept {
  return ReadNarrowUsage();
}
HEAPSIFT_EXPORT struct mallinfo __libc_mallinfo() noexcept {
  return ReadNarrowUsage();
}

HEAPSIFT_EXPORT void malloc_stats() noexcept { tc_malloc_stats(); }

// Returns whether anything went back to the kernel.
HEAPSIFT_EXPORT int malloc_trim(size_t pad) noexcept {
  const size_t before = ReleasedBytes();
  const size_t idle = Property("tcmalloc.pageheap_free_bytes");
  if (pad == 0) {
    MallocExtension_ReleaseFreeMemory();
  } else if (idle > pad) {
    MallocExtension_ReleaseToSystem(idle - pad);
  }
  return ReleasedBytes() > before ? 1 : 0;
}

HEAPSIFT_EXPORT int malloc_info(int options, FILE* stream) noexcept {
  if (options != 0) return EINVAL;
  const struct mallinfo2 usage = ReadUsage();
  const int written =
      fprintf(stream,
              "<malloc version=\"1\">\n"
              "<total type=\"fast\" count=\"0\" size=\"%zu\"/>\n"
              "<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
              "<total type=\"mmap\" count=\"0\" size=\"0\"/>\n"
              "<system type=\"current\" size=\"%zu\"/>\n"
              "<aspace type=\"total\" size=\"%zu\"/>\n"
              "</malloc>\n",
              usage.fsmblks, usage.keepcost, usage.arena,
              Property("generic.heap_size"));
  return written < 0 ? -1 : 0;
}

}  // extern "C"
