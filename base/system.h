// System calls, made directly. libc's wrappers set errno, are cancellation
// points, and may be interposed by the host (tcmalloc wraps mmap).

#ifndef HEAPSIFT_BASE_SYSTEM_H_
#define HEAPSIFT_BASE_SYSTEM_H_

#include <sys/syscall.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <type_traits>

#include "base/arch.h"

extern "C" void* __libc_stack_end;  // NOLINT: the loader's name.

namespace heapsift {

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

// Returns the kernel's answer: a negated errno value on failure.
template <typename... Args>
intptr_t Syscall(intptr_t number, Args... args) {
  constexpr auto kToWord = []<typename T>(T value) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
      return reinterpret_cast<intptr_t>(value);
    } else {
      return static_cast<intptr_t>(value);
    }
  };
  (void)kToWord;
  return RawSyscall(number, kToWord(args)...);
}

// The result of mmap or mremap as a pointer, null on failure.
inline void* MappingOrNull(intptr_t result) {
  return result < 0 ? nullptr : reinterpret_cast<void*>(result);
}

// Returns zeroed private pages, or null.
void* MapMemory(size_t size);
void UnmapMemory(void* start, size_t size);

int64_t ClockNanos(clockid_t clock);
// Where the main thread's stack began.
inline uintptr_t InitialStackPointer() {
  return reinterpret_cast<uintptr_t>(__libc_stack_end);
}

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

// Blocks `signals` on this thread for its lifetime.
class ScopedSignalBlock {
 public:
  explicit ScopedSignalBlock(uint64_t signals)
      : previous_(ChangeSignalMask(SIG_BLOCK, signals)) {}
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock() { ChangeSignalMask(SIG_SETMASK, previous_); }

  uint64_t previous() const { return previous_; }

 private:
  uint64_t previous_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SYSTEM_H_
