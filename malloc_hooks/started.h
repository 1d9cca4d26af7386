// Any call into the library may be its first, and may precede every
// constructor. So the lowest code here can ask for start-up, which startup/
// defines.

#ifndef HEAPSIFT_MALLOC_HOOKS_STARTED_H_
#define HEAPSIFT_MALLOC_HOOKS_STARTED_H_

#include <atomic>

namespace heapsift {

extern constinit std::atomic<bool> started [[gnu::visibility("hidden")]];

void Start();

inline void EnsureStarted() {
  if (!started.load(std::memory_order_acquire)) [[unlikely]] {
    Start();
  }
}

// False only for a call that start-up itself has led to.
inline bool TryToStart() {
  EnsureStarted();
  return started.load();
}

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_STARTED_H_
