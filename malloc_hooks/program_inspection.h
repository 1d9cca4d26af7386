// Finds the ways in which the program can pass us by.

#ifndef HEAPSIFT_MALLOC_HOOKS_PROGRAM_INSPECTION_H_
#define HEAPSIFT_MALLOC_HOOKS_PROGRAM_INSPECTION_H_

#include <link.h>

#include <initializer_list>
#include <string_view>

#include "malloc_hooks/hook_table.h"

namespace heapsift {

// The object whose malloc the program calls, if that is not us; or null.
const link_map* ObjectWithEarlierMalloc();

// Whether the program's malloc is ours, or only wraps it. It calls it, so not
// for use in a hook.
bool MallocReachesUs();

// Whether anything loaded imports a name that starts with one of `prefixes`.
bool ProgramImports(std::initializer_list<std::string_view> prefixes);
// The same for whole names. Our own imports do not count.
bool ProgramImportsExactly(std::initializer_list<std::string_view> names);

// The same for the names of one family, and for dlopen and dlmopen.
bool ProgramCalls(Family family);
bool ProgramLoadsLibraries();

// Whether it ends by a system call of its own, and not through libc. Go does,
// and so may any program that libc did not start.
bool ProgramExitsByItself();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_PROGRAM_INSPECTION_H_
