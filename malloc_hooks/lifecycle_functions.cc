// The exported functions that start or end a process without running libc's
// handlers. Each tells the recorder, and otherwise only passes the call on.

#include <unistd.h>

#include "malloc_hooks/hooks.h"
#include "malloc_hooks/next_function.h"
#include "profiler/recorder/lifecycle.h"

namespace heapsift {
namespace {

constinit NextFunction<pid_t()> next_fork("_Fork");

}  // namespace
}  // namespace heapsift

extern "C" {

// A handler that calls this may have interrupted a write to the ledger, which
// the child must not finish.
HEAPSIFT_EXPORT pid_t _Fork() noexcept {
  const pid_t child = (*heapsift::next_fork)();
  if (child == 0) heapsift::AfterForkInChild();
  return child;
}

}  // extern "C"
