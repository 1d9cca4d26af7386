// Threads that allocate and nap in turn. At once, and at each SIGUSR1, it
// prints the milliseconds of the longest turn that any has had since the last.
// usage: pause_workload THREADS

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

std::atomic<bool> asked = true;
std::atomic<double> longest = 0;

[[noreturn]] void TakeTurns() {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point start = Clock::now();;) {
    free(malloc(100));
    usleep(100);
    const Clock::time_point end = Clock::now();
    const double turn =
        std::chrono::duration<double, std::milli>(end - start).count();
    for (double seen = longest;
         seen < turn && !longest.compare_exchange_weak(seen, turn);) {
    }
    if (asked.exchange(false))
      dprintf(STDOUT_FILENO, "%f\n", longest.exchange(0));
    start = end;
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::signal(SIGUSR1, [](int) { asked = true; });
  for (int i = 1; i < std::stoi(argv[1]); ++i) std::thread(TakeTurns).detach();
  TakeTurns();
}
