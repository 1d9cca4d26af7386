// Checks of our own invariants, for tests. A released library has none: a slip
// in the profiler must cost precision, and not the host its life.

#ifndef HEAPSIFT_BASE_CHECK_H_
#define HEAPSIFT_BASE_CHECK_H_

#include "base/log.h"

#ifdef HEAPSIFT_DEBUG_CHECKS
#define HEAPSIFT_DCHECK(condition)                                    \
  do {                                                                \
    if (!(condition)) [[unlikely]] {                                  \
      ::heapsift::WriteToStderr("heapsift: check failed in " __FILE__ \
                                ": " #condition "\n");                \
      __builtin_trap();                                               \
    }                                                                 \
  } while (false)
#else
// Compiled, so that it cannot rot, but never evaluated.
#define HEAPSIFT_DCHECK(condition) static_cast<void>(sizeof(!(condition)))
#endif

#endif  // HEAPSIFT_BASE_CHECK_H_
