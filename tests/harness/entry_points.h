// Every way to allocate and free a block, for subject programs to loop over.

#ifndef TESTS_HARNESS_ENTRY_POINTS_H_
#define TESTS_HARNESS_ENTRY_POINTS_H_

#include <cstddef>
#include <vector>

namespace heapsift::subject {

inline constexpr size_t kPageSize = 4096;

// An allocation function paired with a function that frees its blocks.
struct EntryPoint {
  const char* site;  // The name of `allocate`, which is the stack's leaf.
  void* (*allocate)(size_t size);
  void (*release)(void* block, size_t size);
  size_t alignment;  // Promised for blocks of 16 bytes or more.
  bool throws = false;
  bool rounds_to_pages = false;
};

// The malloc family as glibc 2.35 has it.
std::vector<EntryPoint> MallocEntryPoints();

// Those that glibc lacks or has retired. A preloaded library must define them.
std::vector<EntryPoint> ExtraMallocEntryPoints();

// All twelve forms of delete, which between them use all eight forms of new.
std::vector<EntryPoint> OperatorEntryPoints();

std::vector<EntryPoint> AllEntryPoints();

}  // namespace heapsift::subject

#endif  // TESTS_HARNESS_ENTRY_POINTS_H_
