#ifndef HEAPSIFT_MALLOC_HOOKS_GUARDED_ALLOCATOR_H_
#define HEAPSIFT_MALLOC_HOOKS_GUARDED_ALLOCATOR_H_

namespace heapsift {

// Starts guards if they are asked for and safe, and puts a test for guarded
// blocks in front of the allocators' free, realloc and usable_size. So the
// hooks themselves never test for them. Call before RouteOperators.
void StartGuardsIfWanted();

bool GuardsAreOn();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_GUARDED_ALLOCATOR_H_
