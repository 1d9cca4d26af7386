// Shows whether a reader from outside holds a process up.

#ifndef HEAPSIFT_BENCHMARKS_MAPPING_TIMER_H_
#define HEAPSIFT_BENCHMARKS_MAPPING_TIMER_H_

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>

namespace heapsift {

// Maps and unmaps a page again and again. At once, and at each SIGUSR1, it
// prints the milliseconds of the slowest pair since the last.
[[noreturn]] inline void TimeMappingsForEver() {
  using Clock = std::chrono::steady_clock;
  static volatile std::sig_atomic_t asked = 1;
  std::signal(SIGUSR1, [](int) { asked = 1; });
  for (std::chrono::duration<double, std::milli> worst{};; usleep(50)) {
    const Clock::time_point start = Clock::now();
    munmap(mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
           4096);
    worst = std::max<decltype(worst)>(worst, Clock::now() - start);
    if (asked == 0) continue;
    asked = 0;
    dprintf(STDOUT_FILENO, "%f\n", worst.count());
    worst = {};
  }
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_MAPPING_TIMER_H_
