// Samples the small objects that pymalloc serves from its own arenas.
//
// Python chooses its allocators as it starts, and would overwrite a hook that
// came earlier. So ours goes in when the first arena is mapped.

#ifndef HEAPSIFT_MALLOC_HOOKS_PYTHON_ALLOCATOR_H_
#define HEAPSIFT_MALLOC_HOOKS_PYTHON_ALLOCATOR_H_

#include <link.h>

#include <cstddef>

namespace heapsift {

// For an interpreter that was loaded at the start.
void FindPythonAtStart();
// For one that ran before we were attached. Call under the loader's lock.
void FindRunningPython();

// Call after `caller` has mapped private, anonymous memory. Returns whether
// that is an arena whose blocks are sampled.
bool NoteMappingForPython(const link_map* caller, size_t size);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_PYTHON_ALLOCATOR_H_
