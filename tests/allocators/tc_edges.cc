// Prints what tcmalloc's own functions do at their edges, for a test to compare
// between runs.

#include <gperftools/nallocx.h>
#include <gperftools/tcmalloc.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

int handler_calls = 0;

template <typename Allocate>
void PrintFailure(const char* name, Allocate allocate) {
  for (const size_t size : {size_t{1} << 62, size_t{1} << 63}) {
    handler_calls = 0;
    std::set_new_handler([] {
      if (++handler_calls == 2) std::set_new_handler(nullptr);
    });
    errno = 0;
    REQUIRE(allocate(Opaque(size)) == nullptr);
    std::printf("%s(%zu): errno %d, handler ran %d times\n", name, size, errno,
                handler_calls);
  }
}

void PrintFailures() {
  PrintFailure("malloc", malloc);
  PrintFailure("tc_malloc", tc_malloc);
  PrintFailure("tc_malloc_skip_new_handler", tc_malloc_skip_new_handler);
  PrintFailure("tc_valloc", tc_valloc);
  PrintFailure("tc_pvalloc", tc_pvalloc);
  PrintFailure("tc_calloc", [](size_t n) { return tc_calloc(1, n); });
  PrintFailure("tc_realloc", [](size_t n) { return tc_realloc(malloc(1), n); });
  PrintFailure("tc_memalign", [](size_t n) { return tc_memalign(64, n); });
  PrintFailure("tc_posix_memalign", [](size_t n) {
    void* block = nullptr;
    REQUIRE(tc_posix_memalign(&block, 64, n) == ENOMEM);
    return block;
  });
  PrintFailure("new", [](size_t n) { return operator new(n, std::nothrow); });
}

void CheckSizesAgainstNallocx() {
  for (int shift = 0; shift <= 12; ++shift) {
    for (const size_t size : {1, 8, 9, 100, 5000}) {
      void* block = tc_memalign(size_t{1} << shift, size);
      REQUIRE(tc_malloc_size(block) == nallocx(size, MALLOCX_LG_ALIGN(shift)));
      tc_free(block);
    }
  }
}

}  // namespace
}  // namespace heapsift::subject

int main() {
  for (const int mode : {0, 1}) {
    tc_set_new_mode(mode);
    std::printf("new mode %d\n", mode);
    heapsift::subject::PrintFailures();
  }
  heapsift::subject::CheckSizesAgainstNallocx();
}
