// Replaces blocks of random sizes, deep in a stack, and prints the nanoseconds
// that one allocation and one free take.
//
// Usage: malloc_workload malloc|new MAX_SIZE PAIRS

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <random>
#include <string_view>

namespace {

constexpr size_t kLiveBlocks = 4096;
constexpr int kStackDepth = 24;
constexpr int kBatches = 9;

struct Malloc {
  [[gnu::always_inline]] static void* Allocate(size_t size) {
    return std::malloc(size);
  }
  [[gnu::always_inline]] static void Free(void* block, size_t /*size*/) {
    std::free(block);
  }
};

struct New {
  [[gnu::always_inline]] static void* Allocate(size_t size) {
    return operator new(size);
  }
  [[gnu::always_inline]] static void Free(void* block, size_t size) {
    operator delete(block, size);
  }
};

struct Block {
  void* address = nullptr;
  size_t size = 0;
};

std::array<Block, kLiveBlocks> blocks;

// Drawn beforehand, so that the generator is not timed. The count is prime, so
// that a slot gets a different size in each round.
std::array<uint32_t, 8191> sizes;
size_t next_size = 0;

template <typename Api>
[[gnu::noinline]] void ReplaceBlocks(size_t pairs, int depth) {
  if (depth > 1) return ReplaceBlocks<Api>(pairs, depth - 1);
  size_t cursor = next_size;
  for (size_t i = 0; i < pairs; ++i) {
    Block& block = blocks[i % kLiveBlocks];
    Api::Free(block.address, block.size);
    block.size = sizes[cursor];
    block.address = Api::Allocate(block.size);
    *static_cast<volatile char*>(block.address) = 1;
    if (++cursor == sizes.size()) cursor = 0;
  }
  next_size = cursor;
}

// The median batch leaves out those that the scheduler interrupted. A batch
// must be long enough to hold several samples, or it leaves their cost out too.
template <typename Api>
double NanosecondsPerPair(size_t pairs) {
  const size_t batch = pairs / kBatches;
  ReplaceBlocks<Api>(batch, kStackDepth);  // Fills the heap and the caches.
  std::array<double, kBatches> times;
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    ReplaceBlocks<Api>(batch, kStackDepth);
    const std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - start;
    time = elapsed.count() / static_cast<double>(batch);
  }
  std::sort(times.begin(), times.end());
  return times[kBatches / 2];
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view api = argc == 4 ? argv[1] : "";
  const size_t max_size = argc == 4 ? std::strtoul(argv[2], nullptr, 10) : 0;
  const size_t pairs = argc == 4 ? std::strtoul(argv[3], nullptr, 10) : 0;
  if ((api != "malloc" && api != "new") || max_size == 0 || pairs < kBatches) {
    std::fprintf(stderr, "usage: %s malloc|new MAX_SIZE PAIRS\n", argv[0]);
    return 2;
  }
  std::mt19937 generator;  // The default seed gives every run the same sizes.
  for (uint32_t& size : sizes) size = 1 + generator() % max_size;
  std::printf("%f\n", api == "new" ? NanosecondsPerPair<New>(pairs)
                                   : NanosecondsPerPair<Malloc>(pairs));
}
