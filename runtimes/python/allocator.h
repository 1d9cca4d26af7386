// Samples the small objects that pymalloc serves from its own arenas.
//
// Python chooses its allocators as it starts, and would overwrite a hook that
// came earlier. So ours goes in when the first arena is mapped.
//
// Python frees an object every few dozen instructions, so a hook there is
// costly. We do without: an object that is sampled is moved to malloc, and
// pymalloc passes its free on to ours.

#ifndef HEAPSIFT_RUNTIMES_PYTHON_ALLOCATOR_H_
#define HEAPSIFT_RUNTIMES_PYTHON_ALLOCATOR_H_

#include <link.h>

#include <cstddef>

#include "runtimes/python/layout.h"

namespace heapsift {

// From 3.11, its frames lie in chunks of this size, whatever the allocator.
inline constexpr size_t kPythonFrameChunk = 16 << 10;

// These are RuntimeDriver's `note_mapping` and `catch_up`.
bool NotePythonMapping(const link_map* python, const PythonLayout& layout,
                       size_t size);
void HookRunningPython(const link_map* python);

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_PYTHON_ALLOCATOR_H_
