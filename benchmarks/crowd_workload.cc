// Usage: crowd_workload WORKERS
//
// Forks workers, one after another, that each allocate enough to be sampled and
// then stay. Prints the CPU seconds that all the processes had used by then.

#include <sys/wait.h>
#include <unistd.h>

#include <ctime>

#include "benchmarks/varied_stacks.h"

namespace heapsift {
namespace {

constexpr size_t kSampledSize = 16 << 20;

double OwnCpuSeconds() {
  timespec time = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// Reports its CPU time, and stays until the other end of `stay` is closed.
[[noreturn]] void Work(int report, int stay) {
  LeakAlong(1, kSampledSize);
  double seconds = OwnCpuSeconds();
  if (write(report, &seconds, sizeof seconds) != sizeof seconds ||
      read(stay, &seconds, 1) != 0) {
    std::abort();
  }
  // A clean exit, so that no ledger stays behind.
  std::exit(0);
}

double CpuSecondsToStart(size_t workers) {
  int report[2];
  int stay[2];
  if (pipe(report) != 0 || pipe(stay) != 0) std::abort();
  LeakAlong(0, kSampledSize);
  double total = -OwnCpuSeconds();
  for (size_t i = 0; i < workers; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      close(stay[1]);
      Work(report[1], stay[0]);
    }
    double seconds = 0;
    if (child < 0 || read(report[0], &seconds, sizeof seconds) <= 0) {
      std::abort();
    }
    total += seconds;
  }
  total += OwnCpuSeconds();
  close(stay[1]);
  while (wait(nullptr) > 0) {
  }
  return total;
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s WORKERS\n", argv[0]);
    return 2;
  }
  std::printf("%f\n",
              heapsift::CpuSecondsToStart(std::strtoul(argv[1], nullptr, 10)));
}
