// Usage: why_workload hold MEBIBYTES | pairs COUNT
//
// `hold` fills that much heap and frees a third of it. It then times its
// mappings. `pairs` prints the nanoseconds for each pair, as
// system calls and through libc. They take turns, since the kernel's time
// depends on what else is mapped.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "benchmarks/mapping_timer.h"

namespace heapsift {
namespace {

using Clock = std::chrono::steady_clock;

double NanosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

[[gnu::noinline]] void MapAndUnmap(int depth, bool unseen) {
  constexpr int kWritable = PROT_READ | PROT_WRITE;
  constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  if (depth > 0) {
    MapAndUnmap(depth - 1, unseen);
  } else if (unseen) {
    syscall(SYS_munmap,
            syscall(SYS_mmap, nullptr, 4096L, kWritable, kPrivate, -1, 0L),
            4096L);
  } else {
    munmap(mmap(nullptr, 4096, kWritable, kPrivate, -1, 0), 4096);
  }
  asm volatile("");  // Keeps the frame.
}

void TimePairs(size_t count) {
  constexpr size_t kBatch = 100;
  // A sample, so that there is a ledger to keep up from the start.
  void* volatile block = std::malloc(64 << 20);
  std::free(block);
  double nanos[2] = {};
  for (size_t batch = 0; batch < 2 * count / kBatch; ++batch) {
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < kBatch; ++i) MapAndUnmap(20, batch % 2 == 0);
    nanos[batch % 2] += NanosSince(start) / static_cast<double>(count);
  }
  std::printf("%f %f\n", nanos[0], nanos[1]);
}

[[noreturn]] void Hold(size_t bytes) {
  constexpr size_t kBlockSize = 1000;
  std::vector<void*> blocks(bytes / kBlockSize);
  for (void*& block : blocks)
    block = std::memset(std::malloc(kBlockSize), 1, kBlockSize);
  for (size_t i = 0; i < blocks.size(); i += 3) std::free(blocks[i]);
  TimeMappingsForEver();
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  const size_t amount = argc == 3 ? std::strtoul(argv[2], nullptr, 10) : 0;
  if (mode == "hold") heapsift::Hold(amount << 20);
  if (mode == "pairs") {
    heapsift::TimePairs(amount);
    return 0;
  }
  std::fprintf(stderr, "usage: %s hold MEBIBYTES | pairs COUNT\n", argv[0]);
  return 2;
}
