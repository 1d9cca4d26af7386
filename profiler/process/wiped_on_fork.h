// State that a child must not inherit.
//
// It all lies in one region, which the kernel zeroes in every child: also after
// _Fork and a raw clone, which run no fork handlers. Where the kernel cannot
// (before Linux 4.14, gVisor, qemu-user), or must not be asked, the fork
// handler does.

#ifndef HEAPSIFT_PROFILER_PROCESS_WIPED_ON_FORK_H_
#define HEAPSIFT_PROFILER_PROCESS_WIPED_ON_FORK_H_

#include <atomic>
#include <cstddef>
#include <type_traits>

namespace heapsift {

// Call once, at start-up.
void AskKernelToWipeOnFork();
extern constinit bool kernel_wipes_on_fork [[gnu::visibility("hidden")]];
inline bool KernelWipesOnFork() { return kernel_wipes_on_fork; }
// For the only thread of a new child.
void WipeAsOnFork();

// Zeroed memory in that region, for as long as the process lives.
void* AllocateWipedOnFork(size_t size);

// A T for which all zeroes is the first state, and the one that a child finds.
template <typename T>
class WipedOnFork {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  constexpr WipedOnFork() = default;

  T& operator*() {
    T* value = value_.load(std::memory_order_acquire);
    return value != nullptr ? *value : Allocate();
  }
  T* operator->() { return &**this; }

 private:
  [[gnu::noinline]] T& Allocate() {
    T* earlier = nullptr;
    auto* fresh = static_cast<T*>(AllocateWipedOnFork(sizeof(T)));
    return value_.compare_exchange_strong(earlier, fresh) ? *fresh : *earlier;
  }

  std::atomic<T*> value_ = nullptr;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_WIPED_ON_FORK_H_
