#include "profiler/process_local.h"

#include <sys/mman.h>

#include <new>

#include "base/system.h"

namespace heapsift {

// All zeroes, so it lies in the anonymous part of the library's mapping.
constinit ProcessLocal process_local;

void WipeProcessLocalOnFork() {
  Syscall(SYS_madvise, &process_local, sizeof process_local, MADV_WIPEONFORK);
}

bool ProcessLocalIsParents() {
  const int owner = process_local.pid.load();
  return owner != 0 && owner != ProcessId();
}

void WipeProcessLocalIfInherited() {
  if (ProcessLocalIsParents()) new (&process_local) ProcessLocal();
}

int64_t ProcessStartNanos() {
  int64_t start = process_local.start_nanos.load(std::memory_order_relaxed);
  if (start == 0) [[unlikely]] {
    process_local.pid.store(ProcessId());
    process_local.start_nanos.compare_exchange_strong(
        start, ClockNanos(CLOCK_REALTIME));
    start = process_local.start_nanos.load();
  }
  return start;
}

}  // namespace heapsift
