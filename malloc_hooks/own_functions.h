// The hooks on an allocator's own functions, such as sdallocx, tc_new and
// mi_heap_malloc. A block may come from malloc and go back through one of them.

#ifndef HEAPSIFT_MALLOC_HOOKS_OWN_FUNCTIONS_H_
#define HEAPSIFT_MALLOC_HOOKS_OWN_FUNCTIONS_H_

#include <cstddef>

namespace heapsift {

// The hook for a row of the table that has an action. It leads to the row's
// original, which must be set before it is called. Only one that was made
// `for_guards` can be given a guarded block.
void* HookOfOwnFunction(size_t row, bool for_guards);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_OWN_FUNCTIONS_H_
