#include "base/lock.h"

#include <linux/futex.h>

#include "base/system.h"

namespace heapsift {

uint32_t Lock::NewToken() {
  static constinit std::atomic<uint32_t> next_token = 2;
  while (token_ == 0) {
    token_ = next_token.fetch_add(2, std::memory_order_relaxed);
  }
  return token_;
}

void Lock::AcquireContended() {
  // Critical sections are far shorter than a trip through the scheduler.
  constexpr int kSpins = 200;
  for (int spin = 0; spin < kSpins; ++spin) {
    if (word_.load(std::memory_order_relaxed) == 0 && TryTake(ThreadToken())) {
      return;
    }
    CpuRelax();
  }
  // Having slept, we cannot know that nobody else does.
  while (!TryTake(ThreadToken() | kWaiters)) {
    uint32_t held = word_.load(std::memory_order_relaxed);
    if (held != 0 && word_.compare_exchange_strong(held, held | kWaiters,
                                                   std::memory_order_relaxed)) {
      Syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, held | kWaiters, nullptr);
    }
  }
}

void Lock::Wake() { Syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace heapsift
