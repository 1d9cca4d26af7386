// System calls, made directly. libc's wrappers set errno, are cancellation
// points, and may be interposed by the host (tcmalloc wraps mmap).

#ifndef HEAPSIFT_BASE_SYSTEM_H_
#define HEAPSIFT_BASE_SYSTEM_H_

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include "base/arch.h"
#include "base/libc.h"
#include "base/syscall_gate.h"

namespace heapsift {

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

// Returns the kernel's answer: a negated errno value on failure.
template <typename... Args>
intptr_t Syscall(intptr_t number, Args... args) {
  return PassThroughGate(SystemCall(number, args...));
}

// Whether the host's seccomp filters, if it has any, would let the call
// through.
template <typename... Args>
bool MayCall(intptr_t number, Args... args) {
  return Judge(SystemCall(number, args...)) == Verdict::kAllowed;
}

// The result of mmap or mremap as a pointer, null on failure.
inline void* MappingOrNull(intptr_t result) {
  return result < 0 ? nullptr : reinterpret_cast<void*>(result);
}

// Returns zeroed private pages, or null.
void* MapMemory(size_t size);
// The same, for pages that outlast the hook that maps them.
void* MapLastingMemory(size_t size);
// A hint for such pages, far from where the kernel would put them. That may be
// a range that the host has just unmapped, and is about to fill with MAP_FIXED.
void* PlaceForLastingMemory(size_t size);
// Within what 39-bit kernels and sanitizers allow.
inline constexpr uintptr_t kLastingMemoryBelowLibrary = uintptr_t{64} << 30;
void UnmapMemory(void* start, size_t size);

int64_t ClockNanos(clockid_t clock);
// From now on, for a host that forbids the time-stamp counter. A host with a
// filter gets the same, since the vDSO may make a system call for a fine clock.
void UseOnlyCoarseClocks();
extern constinit std::atomic<bool> only_coarse_clocks
    [[gnu::visibility("hidden")]];
inline bool ClocksAreCoarse() {
  return only_coarse_clocks.load(std::memory_order_relaxed) || HostHasFilter();
}

// Both are negative if a filter forbids the question.
int ProcessId();
int ThreadId();

// Differs between calls, threads and processes. Not for secrets.
uint64_t RandomSeed();

// The kernel's signal set, with signal N in bit N - 1.
constexpr uint64_t SignalBit(int signal) { return uint64_t{1} << (signal - 1); }

// Blocking one of these would turn it into a kill.
inline constexpr uint64_t kSynchronousSignals =
    SignalBit(SIGSEGV) | SignalBit(SIGBUS) | SignalBit(SIGILL) |
    SignalBit(SIGFPE) | SignalBit(SIGTRAP) | SignalBit(SIGSYS);

// Returns the previous mask.
uint64_t ChangeSignalMask(int how, uint64_t signals);

// Blocks `signals` on this thread for its lifetime, unless a filter forbids it.
class ScopedSignalBlock {
 public:
  explicit ScopedSignalBlock(uint64_t signals);
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock();

  uint64_t previous() const { return previous_; }

 private:
  ScopedCallsInFlight in_flight_;
  uint64_t previous_ = 0;
  bool blocked_ = false;
};

// Has the kernel add 0 to an aligned word. False where a store would fault.
inline bool WriteThroughKernel(const void* word) {
  return Syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SYSTEM_H_
