// Marks this thread as in the profiler, so that allocations made from there are
// not counted twice, and cannot recurse for ever.
//
// A signal handler may jump out of a scope, whose destructor then never runs.
// So a scope holds only for calls that are deeper in the stack than it, and
// only for so many of those.

#ifndef HEAPSIFT_PROFILER_PROCESS_BUSY_H_
#define HEAPSIFT_PROFILER_PROCESS_BUSY_H_

#include <atomic>
#include <cstdint>

namespace heapsift {

class BusyScope {
 public:
  enum Kind : uint8_t {
    // Ours, which is reentrant. What a signal handler allocates meanwhile is
    // sampled; only a recursion, through a function that the host interposes,
    // is cut off.
    kOwnCode,
    // An allocator whose functions may call each other through us.
    kAllocator,
    // Start-up, which may allocate a great deal, and none of it the program's.
    kStartUp,
  };

  explicit BusyScope(Kind kind = kOwnCode) {
    const uintptr_t here = reinterpret_cast<uintptr_t>(this);
    outer_ = Encloses(innermost_, here) ? innermost_ : 0;
    const uintptr_t level = outer_ & kDeepest;
    if (level != kDeepest)
      calls_turned_away_ = kind == kStartUp ? INT32_MIN : 0;
    innermost_ =
        here | (kind == kOwnCode && level != kDeepest ? level + 1 : kDeepest);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  BusyScope(const BusyScope&) = delete;
  BusyScope& operator=(const BusyScope&) = delete;
  ~BusyScope() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    innermost_ = outer_;
  }

  // Whether the caller's allocation is to go unsampled. Ask once for each.
  static bool IsActive() {
    return (innermost_ & kDeepest) == kDeepest && TurnsCallAway();
  }

  // Whether the innermost scope, which is an allocator's, has done that.
  static bool HasTurnedCallAway() { return calls_turned_away_ > 0; }

  // The calls that scopes which proved to be abandoned have turned away, in all
  // threads, since the last time.
  static uint64_t TakeLostCalls() {
    return lost_calls_.load(std::memory_order_relaxed) != 0
               ? lost_calls_.exchange(0)
               : 0;
  }

 private:
  static constexpr uintptr_t kDeepest = 3;

  // Stacks grow down.
  static bool Encloses(uintptr_t scope, uintptr_t address) {
    return (scope & ~kDeepest) > address;
  }
  static bool TurnsCallAway();

  // The address of a scope, with its level of nesting in the low bits.
  static inline constinit thread_local uintptr_t innermost_ = 0;
  static inline constinit thread_local int32_t calls_turned_away_ = 0;
  static inline constinit std::atomic<uint64_t> lost_calls_ = 0;

  uintptr_t outer_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_BUSY_H_
