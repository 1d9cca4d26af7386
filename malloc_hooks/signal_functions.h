#ifndef HEAPSIFT_MALLOC_HOOKS_SIGNAL_FUNCTIONS_H_
#define HEAPSIFT_MALLOC_HOOKS_SIGNAL_FUNCTIONS_H_

namespace heapsift {

// Finds what the exported sigaction and signal pass their calls to.
void BindSignalFunctions();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_SIGNAL_FUNCTIONS_H_
