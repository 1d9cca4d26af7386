#ifndef HEAPSIFT_MALLOC_HOOKS_GUARDED_ALLOCATOR_H_
#define HEAPSIFT_MALLOC_HOOKS_GUARDED_ALLOCATOR_H_

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace heapsift {

// Starts guards if they are asked for and safe, and puts a test for guarded
// blocks in front of the allocators' free, realloc and usable_size. So the
// hooks themselves never test for them. Call before RouteOperators.
void StartGuardsIfWanted();

bool GuardsAreOn();

// Resizes a guarded block with a function that knows only the allocator's.
void* MoveOutOfPool(void* block, size_t size,
                    absl::FunctionRef<void*(void*)> resize);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_GUARDED_ALLOCATOR_H_
