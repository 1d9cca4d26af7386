// Builds a large heap from many stacks, and prints: the nanoseconds per pair
// for blocks up to 128 B, the same up to 16 KiB, and the bytes of memory held.
//
// Usage: large_heap_workload MEBIBYTES

#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "benchmarks/churn.h"
#include "benchmarks/statistics.h"
#include "benchmarks/varied_stacks.h"

namespace heapsift {
namespace {

double NanosecondsPerPair(size_t max_size, size_t batch) {
  std::vector<Block> blocks(kLiveBlocks);
  Churn<Malloc> churn(max_size);
  churn.Replace(blocks, 3 * batch);
  return Median(TimeBatches([&] {
    churn.Replace(blocks, batch);
    return batch;
  }));
}

size_t PrivateBytes() {
  // Unlike those in `status`, these figures are exact.
  std::ifstream totals("/proc/self/smaps_rollup");
  std::string word;
  while (totals >> word && word != "Anonymous:") {
  }
  size_t kibibytes = 0;
  if (!(totals >> kibibytes)) std::abort();
  return kibibytes << 10;
}

size_t LedgerBytes() {
  const char* directory = std::getenv("HEAPSIFT_LEDGER_DIR");
  if (directory == nullptr || !std::filesystem::exists(directory)) return 0;
  size_t bytes = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(directory)) {
    struct stat status;
    if (stat(entry.path().c_str(), &status) == 0) {
      bytes += status.st_blocks * S_BLKSIZE;
    }
  }
  return bytes;
}

void Run(size_t heap_bytes) {
  BuildLargeHeap(heap_bytes);
  const size_t memory = PrivateBytes() + LedgerBytes();
  const double small = NanosecondsPerPair(128, 200'000);
  const double large = NanosecondsPerPair(16 << 10, 20'000);
  std::printf("%f %f %zu\n", small, large, memory);
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  const size_t mebibytes = argc == 2 ? std::strtoul(argv[1], nullptr, 10) : 0;
  if (mebibytes == 0) {
    std::fprintf(stderr, "usage: %s MEBIBYTES\n", argv[0]);
    return 2;
  }
  heapsift::Run(mebibytes << 20);
}
