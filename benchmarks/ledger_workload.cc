// Usage: ledger_workload resident|untouched MEBIBYTES | stacks COUNT
//
// The first two build such a heap, and print the median milliseconds to fork a
// child that exits at once, and one that first allocates enough to be sampled.
// `stacks` leaks from that many stacks, and leaves its ledger behind.

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <string_view>
#include <vector>

#include "benchmarks/statistics.h"
#include "benchmarks/varied_stacks.h"

namespace heapsift {
namespace {

double MillisecondsPerChild(size_t child_bytes) {
  std::vector<double> times(41);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const pid_t child = fork();
    if (child == 0) {
      if (child_bytes != 0) LeakAlong(0, child_bytes);
      _exit(0);
    }
    if (waitpid(child, nullptr, 0) != child) std::abort();
    time = std::chrono::duration<double, std::milli>(
               std::chrono::steady_clock::now() - start)
               .count();
  }
  return Median(times);
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  const size_t amount = argc == 3 ? std::strtoul(argv[2], nullptr, 10) : 0;
  if (mode == "resident" || mode == "untouched") {
    heapsift::BuildLargeHeap(amount << 20, /*fills=*/mode == "resident");
    const double idle = heapsift::MillisecondsPerChild(0);
    std::printf("%f %f\n", idle, heapsift::MillisecondsPerChild(16 << 20));
    return 0;
  }
  if (mode == "stacks") {
    for (size_t i = 0; i < amount; ++i) heapsift::LeakAlong(i, 16);
    _exit(0);
  }
  std::fprintf(stderr,
               "usage: %s resident|untouched MEBIBYTES | stacks COUNT\n",
               argv[0]);
  return 2;
}
