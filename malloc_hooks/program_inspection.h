// Finds the ways in which the program can reach an allocator without us.

#ifndef HEAPSIFT_MALLOC_HOOKS_PROGRAM_INSPECTION_H_
#define HEAPSIFT_MALLOC_HOOKS_PROGRAM_INSPECTION_H_

#include <link.h>

#include <initializer_list>
#include <string_view>

namespace heapsift {

// The object whose malloc the program calls, if that is not us; or null.
const link_map* ObjectWithEarlierMalloc();

// Whether that malloc only wraps ours. It calls it, so not for use in a hook.
bool EarlierMallocForwardsToUs();

// Whether anything loaded imports a name that starts with one of `prefixes`.
bool ProgramImports(std::initializer_list<std::string_view> prefixes);
// The same for whole names. Our own imports do not count.
bool ProgramImportsExactly(std::initializer_list<std::string_view> names);

// jemalloc's own calls that allocate or free.
inline bool ProgramCallsMallocx() {
  return ProgramImports(
      {"mallocx", "rallocx", "xallocx", "dallocx", "sdallocx"});
}

inline bool ProgramCallsTcmalloc() {
  return ProgramImports(
      {"tc_free", "tc_new", "tc_delete", "tc_calloc", "tc_realloc"});
}

// mimalloc's own calls, and those that it borrows from other systems. We export
// none of them, since programs probe for such names.
inline bool ProgramCallsMimalloc() {
  return ProgramImports({"mi_"}) ||
         ProgramImportsExactly(
             {"reallocf", "reallocarr", "vfree", "_aligned_malloc"});
}

// Whether the program can hand a block to its allocator without passing us, if
// only to ask about it.
bool ProgramCallsAllocatorDirectly();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_PROGRAM_INSPECTION_H_
