// Prints what each allocation function does with unusual arguments, for a test
// to compare between runs. It expects nothing itself.

#include <malloc.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

extern "C" {
void* __libc_memalign(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_valloc(size_t);
void* __libc_pvalloc(size_t);
void __libc_free(void*);
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
namespace heapsift::subject {
namespace {

// No allocator sets this, so it shows whether errno was touched.
constexpr int kUntouched = EDOM;
constexpr size_t kHalf = size_t{1} << 63;
constexpr size_t kSizes[] = {
    0,       1, 8, 48, 5000, kHalf / 2, kHalf - 1, kHalf, SIZE_MAX - kPageSize,
    SIZE_MAX};
constexpr size_t kAlignments[] = {0,  1,  2,   4,       8,     16,
                                  24, 64, 100, 1 << 16, kHalf, kHalf + 1};

bool prints_usable_sizes = false;

template <typename Call>
void Print(const char* name, size_t first, size_t second, Call call,
           void (*release)(void*) = free) {
  errno = kUntouched;
  void* block = Opaque(call(Opaque(first), Opaque(second)));
  const int error = errno;
  // malloc_usable_size cannot measure another heap's block.
  const bool measure = prints_usable_sizes && name[0] != '_';
  std::printf("%s(%zu, %zu): %s, errno %d, %zu usable\n", name, first, second,
              block != nullptr ? "a block" : "null", error,
              measure ? malloc_usable_size(block) : 0);
  release(block);
}

void* PosixMemalign(size_t alignment, size_t size) {
  void* const untouched = &prints_usable_sizes;
  void* block = untouched;
  const int result = posix_memalign(&block, alignment, size);
  const int error = errno;
  std::printf("returns %d, stores %d: ", result, block != untouched);
  errno = error;
  return result == 0 ? block : nullptr;
}

// Resizes a block that exists, and frees it if `resize` has not.
template <typename Resize>
void* ResizeBlock(bool to_nothing, Resize resize) {
  void* old_block = malloc(100);
  errno = kUntouched;
  void* block = resize(Opaque(old_block));
  if (block == nullptr && !to_nothing) free(old_block);
  return block;
}

void PrintSizes(size_t size) {
  Print("malloc", size, 0, [](size_t n, size_t) { return malloc(n); });
  Print("valloc", size, 0, [](size_t n, size_t) { return valloc(n); });
  // jemalloc has no pvalloc, and cannot free a block of glibc's.
  if (!LibcNamesHaveTheirOwnHeap()) {
    Print("pvalloc", size, 0, [](size_t n, size_t) { return pvalloc(n); });
  }
  Print("realloc of null", size, 0,
        [](size_t n, size_t) { return realloc(Opaque<void*>(nullptr), n); });
  Print("realloc", size, 0, [](size_t n, size_t) {
    return ResizeBlock(n == 0, [&](void* old) { return realloc(old, n); });
  });
  for (const size_t count : {0, 1, 3}) {
    Print("calloc", count, size, calloc);
    Print("reallocarray", count, size, [](size_t m, size_t n) {
      return ResizeBlock(m == 0 || n == 0,
                         [&](void* old) { return reallocarray(old, m, n); });
    });
  }
}

void PrintLibcNames(size_t size) {
  Print(
      "__libc_valloc", size, 0,
      [](size_t n, size_t) { return __libc_valloc(n); }, __libc_free);
  Print(
      "__libc_pvalloc", size, 0,
      [](size_t n, size_t) { return __libc_pvalloc(n); }, __libc_free);
  Print(
      "__libc_realloc", size, 0,
      [](size_t n, size_t) { return __libc_realloc(nullptr, n); }, __libc_free);
  Print("__libc_memalign", 24, size, __libc_memalign, __libc_free);
}

void PrintAll() {
  for (const size_t size : kSizes) {
    PrintSizes(size);
    PrintLibcNames(size);
    for (const size_t alignment : kAlignments) {
      Print("memalign", alignment, size, memalign);
      Print("aligned_alloc", alignment, size, aligned_alloc);
      Print("posix_memalign", alignment, size, PosixMemalign);
    }
  }
}

void PrintAllWithSizes() {
  prints_usable_sizes = true;
  PrintAll();
}

void PrintInvalidAlignments() {
  Print("aligned_alloc", 24, 48, aligned_alloc);
  Print("posix_memalign", 4, 48, PosixMemalign);
}

int Main(int argc, char** argv) {
  return RunScenario(argc, argv,
                     {{"results", PrintAll},
                      {"results_and_sizes", PrintAllWithSizes},
                      {"invalid_alignments", PrintInvalidAlignments}});
}

}  // namespace
}  // namespace heapsift::subject
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }
