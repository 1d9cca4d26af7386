// Starts and stops the heap profiler from a signal handler, as services built
// for gperftools do, while the interrupted thread allocates.

#include <gperftools/heap-profiler.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>

#include "tests/harness/subject.h"

namespace {

std::atomic<int> toggles = 0;

// Armed anew each time, so that a slow handler cannot starve the program.
void Arm() {
  const itimerval soon = {.it_interval = {}, .it_value = {0, 200}};
  setitimer(ITIMER_REAL, &soon, nullptr);
}

void Toggle(int) {
  const bool start = toggles++ % 2 == 0;
  if (start) {
    HeapProfilerStart("toggled");
  } else {
    HeapProfilerStop();
  }
  REQUIRE((IsHeapProfilerRunning() != 0) == start);
  Arm();
}

}  // namespace

int main() {
  std::signal(SIGALRM, Toggle);
  Arm();
  while (toggles < 2000) heapsift::subject::Churn(100);
  std::signal(SIGALRM, SIG_IGN);
}
