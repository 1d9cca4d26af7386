// Puts the hooks in front of a program that is already running. The loader has
// bound it without us, so we edit what the loader would have written.
//
// Other threads run meanwhile. Each edit is one word, and any mixture of edited
// and unedited words works, since every hook forwards to what the word held.

#ifndef HEAPSIFT_MALLOC_HOOKS_ATTACH_LATE_BINDING_H_
#define HEAPSIFT_MALLOC_HOOKS_ATTACH_LATE_BINDING_H_

#include <cstdint>

#include "absl/types/span.h"

namespace heapsift {

// Call under the loader's lock, after RouteOperators and before any block is
// sampled. `saved_pointers` are variables that may hold one of the allocator's
// functions. False if some calls will pass us by.
bool BindRunningProgram(absl::Span<const uint64_t> saved_pointers);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_ATTACH_LATE_BINDING_H_
