// Start-up comes in two steps. The first runs inside the first call into the
// library, which may precede every constructor; the second is our constructor,
// for what must not be done inside malloc.

#ifndef HEAPSIFT_MALLOC_HOOKS_STARTUP_STARTUP_H_
#define HEAPSIFT_MALLOC_HOOKS_STARTUP_STARTUP_H_

#include <atomic>

namespace heapsift {

extern constinit std::atomic<bool> started [[gnu::visibility("hidden")]];

void Start();

inline void EnsureStarted() {
  if (!started.load(std::memory_order_acquire)) [[unlikely]] {
    Start();
  }
}

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_STARTUP_STARTUP_H_
