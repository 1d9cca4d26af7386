#include "base/system.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>

#include "base/align.h"
#include "base/dynamic_symbols.h"
#include "base/hash.h"

namespace heapsift {
namespace {

using ClockFunction = int(clockid_t, timespec*);
ClockFunction FindAndReadClock;
constinit std::atomic<ClockFunction*> read_clock = FindAndReadClock;

// The vDSO's own function. libc's may be interposed by one that allocates, as
// libfaketime's does.
ClockFunction* FindClockFunction() {
  for (const char* name : {"__vdso_clock_gettime", "__kernel_clock_gettime"}) {
    if (void* function = FindInVdso(name)) {
      return reinterpret_cast<ClockFunction*>(function);
    }
  }
  return [](clockid_t clock, timespec* now) {
    return static_cast<int>(Syscall(SYS_clock_gettime, clock, now));
  };
}

int FindAndReadClock(clockid_t clock, timespec* now) {
  ClockFunction* read = FindClockFunction();
  read_clock.store(read, std::memory_order_relaxed);
  return read(clock, now);
}

void* MapNear(void* hint, size_t size) {
  return MappingOrNull(Syscall(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

}  // namespace

constinit std::atomic<bool> only_coarse_clocks = false;

void* MapMemory(size_t size) { return MapNear(nullptr, size); }

void* MapLastingMemory(size_t size) {
  return MapNear(PlaceForLastingMemory(size), size);
}

void* PlaceForLastingMemory(size_t size) {
  // The largest page. A gap keeps neighbours from sharing a huge page.
  constexpr uintptr_t kStep = 64 << 10;
  static constinit std::atomic<uintptr_t> taken = 0;
  const auto library = reinterpret_cast<uintptr_t>(&taken);
  if (library < 2 * kLastingMemoryBelowLibrary) return nullptr;
  const uintptr_t offset = taken.fetch_add(RoundUp(size, kStep) + kStep) %
                           (kLastingMemoryBelowLibrary / 2);
  return reinterpret_cast<void*>(
      RoundDown(library - kLastingMemoryBelowLibrary, kStep) + offset);
}

void UnmapMemory(void* start, size_t size) { Syscall(SYS_munmap, start, size); }

int64_t ClockNanos(clockid_t clock) {
  if (ClocksAreCoarse()) [[unlikely]] {
    clock = clock == CLOCK_REALTIME ? CLOCK_REALTIME_COARSE
                                    : CLOCK_MONOTONIC_COARSE;
  }
  timespec now{};
  read_clock.load(std::memory_order_relaxed)(clock, &now);
  return now.tv_sec * kNanosPerSecond + now.tv_nsec;
}

void UseOnlyCoarseClocks() { only_coarse_clocks.store(true); }

int ProcessId() { return static_cast<int>(Syscall(SYS_getpid)); }

int ThreadId() { return static_cast<int>(Syscall(SYS_gettid)); }

uint64_t RandomSeed() {
  // The clock separates a child from its parent and siblings, and the thread
  // pointer separates threads and randomised address spaces.
  static constinit std::atomic<uint64_t> calls = 0;
  const uint64_t call = calls.fetch_add(1, std::memory_order_relaxed);
  return Mix(Mix(Mix(ClockNanos(CLOCK_MONOTONIC)) ^ ThreadPointer()) + call);
}

uint64_t ChangeSignalMask(int how, uint64_t signals) {
  uint64_t previous = 0;
  Syscall(SYS_rt_sigprocmask, how, &signals, &previous, sizeof signals);
  return previous;
}

ScopedSignalBlock::ScopedSignalBlock(uint64_t signals) {
  const auto may = [&](int how, const uint64_t* previous) {
    return MayCall(SYS_rt_sigprocmask, how, &signals, previous, sizeof signals);
  };
  if (HostHasFilter() &&
      !(may(SIG_BLOCK, &previous_) && may(SIG_SETMASK, nullptr))) {
    return;
  }
  blocked_ = Syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &previous_,
                     sizeof signals) == 0;
  // Only a filter can make this call fail.
  if (!blocked_) AssumeUnknownFilter();
}

ScopedSignalBlock::~ScopedSignalBlock() {
  // Past the gate: a filter that has come since, for another thread, must not
  // leave this one deaf.
  if (blocked_) {
    RawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, SystemCall::ToWord(&previous_),
               0, sizeof previous_);
  }
}

}  // namespace heapsift
