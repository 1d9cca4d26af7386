#ifndef HEAPSIFT_BASE_LOCK_H_
#define HEAPSIFT_BASE_LOCK_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"

namespace heapsift {

// A futex lock that knows its holder, so that a signal handler can tell that
// it has interrupted a critical section. All zeroes is unlocked.
class ABSL_LOCKABLE Lock {
 public:
  constexpr Lock() = default;

  void Acquire() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (!TryTake(ThreadToken())) AcquireContended();
  }

  void Release() ABSL_UNLOCK_FUNCTION() {
    if ((word_.exchange(0, std::memory_order_release) & kWaiters) != 0) Wake();
  }

  bool HeldByThisThread() const {
    return (word_.load(std::memory_order_relaxed) & ~kWaiters) == ThreadToken();
  }

 private:
  static constexpr uint32_t kWaiters = 1;

  // An even, non-zero number that identifies this thread.
  static uint32_t ThreadToken() { return token_ != 0 ? token_ : NewToken(); }
  static uint32_t NewToken();

  bool TryTake(uint32_t word) {
    uint32_t unlocked = 0;
    return word_.compare_exchange_strong(
        unlocked, word, std::memory_order_acquire, std::memory_order_relaxed);
  }
  void AcquireContended();
  void Wake();

  static inline constinit thread_local uint32_t token_ = 0;
  std::atomic<uint32_t> word_ = 0;
};

class ABSL_SCOPED_LOCKABLE LockHolder {
 public:
  explicit LockHolder(Lock& lock) ABSL_EXCLUSIVE_LOCK_FUNCTION(lock)
      : lock_(lock) {
    lock.Acquire();
  }
  LockHolder(const LockHolder&) = delete;
  LockHolder& operator=(const LockHolder&) = delete;
  ~LockHolder() ABSL_UNLOCK_FUNCTION() { lock_.Release(); }

 private:
  Lock& lock_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_LOCK_H_
