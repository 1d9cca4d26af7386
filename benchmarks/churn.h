// The timed loop that the workloads share.

#ifndef HEAPSIFT_BENCHMARKS_CHURN_H_
#define HEAPSIFT_BENCHMARKS_CHURN_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace heapsift {

inline constexpr size_t kLiveBlocks = 4096;
inline constexpr int kStackDepth = 24;

// The median batch leaves out those that the scheduler interrupted. A batch
// must be long enough to hold several samples, or it leaves their cost out too.
inline constexpr size_t kBatches = 9;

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

// Replaces blocks with others of random sizes, deep in a stack.
template <typename Api>
class Churn {
 public:
  explicit Churn(size_t max_size) {
    std::mt19937 generator;  // The default seed gives every run the same sizes.
    for (uint32_t& size : sizes_) size = 1 + generator() % max_size;
  }

  // The number of blocks is a power of two.
  [[gnu::noinline]] void Replace(std::span<Block> blocks, size_t pairs,
                                 int depth = kStackDepth) {
    if (depth > 1) return Replace(blocks, pairs, depth - 1);
    size_t cursor = next_size_;
    for (size_t i = 0; i < pairs; ++i) {
      Block& block = blocks[i & (blocks.size() - 1)];
      Api::Free(block.address, block.size);
      block.size = sizes_[cursor];
      block.address = Api::Allocate(block.size);
      *static_cast<volatile char*>(block.address) = 1;
      if (++cursor == sizes_.size()) cursor = 0;
    }
    next_size_ = cursor;
  }

 private:
  // Drawn beforehand, so that the generator is not timed. The count is prime,
  // so that a slot gets a different size in each round.
  std::array<uint32_t, 8191> sizes_;
  size_t next_size_ = 0;
};

// Takes and frees one block, as a function with a large temporary does.
class ScratchBuffer {
 public:
  explicit ScratchBuffer(size_t size) : size_(size) {}

  [[gnu::noinline]] void Replace(std::span<Block> blocks, size_t pairs,
                                 int depth = kStackDepth) const {
    if (depth > 1) return Replace(blocks, pairs, depth - 1);
    for (size_t i = 0; i < pairs; ++i) {
      void* buffer = std::malloc(size_);
      *static_cast<volatile char*>(buffer) = 1;
      std::free(buffer);
    }
  }

 private:
  size_t size_;
};

// The same, from two stacks in turn.
class AlternatingScratchBuffer : private ScratchBuffer {
 public:
  using ScratchBuffer::ScratchBuffer;

  void Replace(std::span<Block> blocks, size_t pairs) const {
    for (size_t i = 0; i < pairs; ++i) {
      ScratchBuffer::Replace(blocks, 1, kStackDepth - static_cast<int>(i % 2));
    }
  }
};

// Lengthens the first block a few bytes at a time, as a string does, and starts
// again when it is full.
class GrowingBuffer {
 public:
  explicit GrowingBuffer(size_t max_size) : max_size_(max_size) {}

  [[gnu::noinline]] void Replace(std::span<Block> blocks, size_t steps,
                                 int depth = kStackDepth) const {
    if (depth > 1) return Replace(blocks, steps, depth - 1);
    Block& block = blocks.front();
    for (size_t i = 0; i < steps; ++i) {
      if (block.size >= max_size_) std::free(std::exchange(block, {}).address);
      void* longer = std::realloc(block.address, block.size += 4);
      if (longer == nullptr) std::abort();
      block.address = longer;
    }
  }

 private:
  size_t max_size_;
};

inline double NowInNanoseconds() {
  return std::chrono::duration<double, std::nano>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// The nanoseconds per pair in each batch. `run_batch` returns how many pairs
// it ran.
template <typename Function>
std::vector<double> TimeBatches(Function run_batch) {
  std::vector<double> times(kBatches);
  for (double& time : times) {
    const double start = NowInNanoseconds();
    const size_t pairs = run_batch();
    time = (NowInNanoseconds() - start) / static_cast<double>(pairs);
  }
  return times;
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_CHURN_H_
