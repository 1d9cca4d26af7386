#ifndef HEAPSIFT_MALLOC_HOOKS_CONFINEMENT_FUNCTIONS_H_
#define HEAPSIFT_MALLOC_HOOKS_CONFINEMENT_FUNCTIONS_H_

namespace heapsift {

// For start-up, before its first system call. Finds out if an ancestor's filter
// leaves no room for profiling.
void InheritConfinement();

// Whether it does, or one of this process's own. The programs that it executes
// must then be told.
bool NewProgramsAreConfined();
// If not, we may be in a new program whatever its environment.
bool WasLoadedByVariable();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_CONFINEMENT_FUNCTIONS_H_
