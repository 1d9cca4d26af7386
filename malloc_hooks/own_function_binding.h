// Puts our hooks in front of the own functions of the allocators that the
// program has, for the code that is loaded and for all that will be.

#ifndef HEAPSIFT_MALLOC_HOOKS_OWN_FUNCTION_BINDING_H_
#define HEAPSIFT_MALLOC_HOOKS_OWN_FUNCTION_BINDING_H_

#include <link.h>

namespace heapsift {

// For start-up, before any block is sampled. False if some calls will pass us
// by.
bool HookOwnFunctions(bool for_guards);

// Whether that has been done for `object`.
bool HasHookedFunctions(const link_map* object);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_OWN_FUNCTION_BINDING_H_
