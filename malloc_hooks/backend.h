// What differs between the libraries. Each links one implementation.

#ifndef HEAPSIFT_MALLOC_HOOKS_BACKEND_H_
#define HEAPSIFT_MALLOC_HOOKS_BACKEND_H_

#include <link.h>

namespace heapsift {

// The object whose malloc serves the hooks. Called inside the first malloc.
const link_map* ChooseAllocatorObject();

// Whether this library has put the allocator there, and exports that
// allocator's own names too.
bool ReplacesAllocator();

// False if the program could hand a block to its allocator past every hook.
bool BackendAllowsGuards();

// Called by our constructor, once the hooks are known to be in use.
void FinishStartingBackend();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_BACKEND_H_
