// Every way to allocate and free a block, for subject programs to loop over.

#ifndef TESTS_HARNESS_ENTRY_POINTS_H_
#define TESTS_HARNESS_ENTRY_POINTS_H_

#include <cerrno>
#include <cstddef>
#include <new>
#include <vector>

#include "tests/harness/subject.h"

namespace heapsift::subject {

inline constexpr size_t kPageSize = 4096;
inline constexpr size_t kNatural = alignof(std::max_align_t);
inline constexpr size_t kWide = 256;
inline constexpr std::align_val_t kAlign{kWide};

// An allocation function paired with a function that frees its blocks.
struct EntryPoint {
  const char* site;  // The name of `allocate`, which is the stack's leaf.
  void* (*allocate)(size_t size);
  void (*release)(void* block, size_t size);
  size_t alignment;  // Promised for blocks of 16 bytes or more.
  bool throws = false;
  bool rounds_to_pages = false;
};

// Defines the EntryPoint kNAME, and its site, the function ViaNAME.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ENTRY_POINT(name, allocation, release, ...)                       \
  SITE void* Via##name(size_t size) { return Opaque(allocation); }        \
  constexpr EntryPoint k##name = {                                        \
      "Via" #name, Via##name,                                             \
      [](void* block, [[maybe_unused]] size_t size) { (void)(release); }, \
      __VA_ARGS__}
// NOLINTEND(bugprone-macro-parentheses)

// Gives a posix_memalign the interface of malloc, without adding a frame.
[[gnu::always_inline]] inline void* Memalign(int (*call)(void**, size_t,
                                                         size_t),
                                             size_t size) {
  void* block = nullptr;
  const int error = call(&block, kWide, size);
  if (error != 0) errno = error;
  return block;
}

// Whether glibc's __libc_* names may lead to another heap than malloc does, as
// they do under jemalloc, which does not define them.
bool LibcNamesHaveTheirOwnHeap();

// The malloc family as glibc 2.35 has it.
std::vector<EntryPoint> MallocEntryPoints();

// Those that glibc lacks or has retired. A preloaded library must define them.
std::vector<EntryPoint> ExtraMallocEntryPoints();

// All twelve forms of delete, which between them use all eight forms of new.
std::vector<EntryPoint> OperatorEntryPoints();

std::vector<EntryPoint> AllEntryPoints();

// Prints what `site` really did, for test::ExpectPrintedTotals().
void PrintTotals(const char* site, size_t objects, size_t bytes,
                 size_t live_objects, size_t live_bytes);

// Allocates blocks of several sizes through each entry point, frees most of
// them, and prints the totals.
void KeepSomeBlocks(const std::vector<EntryPoint>& entries);

}  // namespace heapsift::subject

#endif  // TESTS_HARNESS_ENTRY_POINTS_H_
