#ifndef HEAPSIFT_BASE_PRIVATE_STACK_H_
#define HEAPSIFT_BASE_PRIVATE_STACK_H_

#include "absl/functional/function_ref.h"

namespace heapsift {

// Runs `work` on a 96 KiB stack of our own, since a hook may use under 2 KiB of
// its caller's. Asynchronous signals wait meanwhile: the host's handlers expect
// the host's stacks. Returns false, without running it, if there is no memory.
bool RunOnPrivateStack(absl::FunctionRef<void()> work);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_PRIVATE_STACK_H_
