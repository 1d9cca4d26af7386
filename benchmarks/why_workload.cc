// Usage: why_workload hold MEBIBYTES | pairs COUNT
//
// `hold` fills that much heap and frees a third of it. It then maps and unmaps
// a page again and again, and at each SIGUSR1 prints the milliseconds of the
// slowest call since the last. `pairs` prints the nanoseconds for each pair.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

namespace heapsift {
namespace {

using Clock = std::chrono::steady_clock;

volatile std::sig_atomic_t asked = 1;

double NanosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

[[gnu::noinline]] void MapAndUnmap(int depth) {
  if (depth > 0) return MapAndUnmap(depth - 1);
  munmap(mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
         4096);
}

[[noreturn]] void Hold(size_t bytes) {
  constexpr size_t kBlockSize = 1000;
  std::vector<void*> blocks(bytes / kBlockSize);
  for (void*& block : blocks)
    block = std::memset(std::malloc(kBlockSize), 1, kBlockSize);
  for (size_t i = 0; i < blocks.size(); i += 3) std::free(blocks[i]);
  std::signal(SIGUSR1, [](int) { asked = 1; });
  for (double worst = 0;; usleep(50)) {
    const Clock::time_point start = Clock::now();
    MapAndUnmap(0);
    worst = std::max(worst, NanosSince(start));
    if (asked == 0) continue;
    asked = 0;
    dprintf(STDOUT_FILENO, "%f\n", worst / 1e6);
    worst = 0;
  }
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  const size_t amount = argc == 3 ? std::strtoul(argv[2], nullptr, 10) : 0;
  if (mode == "hold") heapsift::Hold(amount << 20);
  if (mode == "pairs") {
    const auto start = heapsift::Clock::now();
    for (size_t i = 0; i < amount; ++i) heapsift::MapAndUnmap(20);
    std::printf("%f\n",
                heapsift::NanosSince(start) / static_cast<double>(amount));
    return 0;
  }
  std::fprintf(stderr, "usage: %s hold MEBIBYTES | pairs COUNT\n", argv[0]);
  return 2;
}
