// Tells which parts of the address space hold no small mapping, so that a
// search of a large range can step over them.
//
// At each level, addresses fall into cells of 2^level bytes. A cell counts the
// mappings that start in it and have a lower scale. Cells share their counters
// by a hash, so a count may be too high, which costs only a wasted look. It has
// no lock.

#ifndef HEAPSIFT_PROFILER_TABLES_OCCUPANCY_H_
#define HEAPSIFT_PROFILER_TABLES_OCCUPANCY_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/hash.h"
#include "profiler/tables/memory_budget.h"

namespace heapsift {

class Occupancy {
 public:
  static constexpr int kLevelStep = 4;
  static constexpr int kTopLevel = 40;

  constexpr Occupancy() = default;

  // It takes at most a sixteenth of `budget`, and only when it first counts.
  void Initialize(MemoryBudget& budget) {
    budget_ = &budget;
    bytes_ = std::clamp<size_t>(std::bit_floor(budget.remaining() / 16),
                                kPageSize, 512 << 10);
  }

  // Each `kind` is counted apart. `change` is 1 or -1.
  void Count(uint16_t kind, uint64_t address, int scale, int change) {
    if (counters_.load() == nullptr) [[unlikely]] {
      MapCounters();
    }
    if (!is_complete()) return;
    for (int level = kTopLevel; level > scale; level -= kLevelStep) {
      CounterOf(kind, level, address)
          .fetch_add(change, std::memory_order_relaxed);
    }
  }

  // False if there was no memory for the counters.
  bool is_complete() const { return !failed_.load(); }

  bool MayHold(uint16_t kind, int level, uint64_t address) const {
    return counters_.load() != nullptr &&
           CounterOf(kind, level, address).load() != 0;
  }

 private:
  using Counter = std::atomic<uint32_t>;

  void MapCounters() {
    if (!is_complete()) return;
    auto* fresh = static_cast<Counter*>(budget_->Map(bytes_));
    if (fresh == nullptr) return failed_.store(true);
    Counter* none = nullptr;
    if (!counters_.compare_exchange_strong(none, fresh)) {
      budget_->Unmap(fresh, bytes_);
    }
  }

  // The cells within one of the next level share a cache line. Small cells are
  // many, and have their own half so that they do not blur the large ones.
  Counter& CounterOf(uint16_t kind, int level, uint64_t address) const {
    const uint64_t cell = address >> level;
    const uint64_t line =
        Mix((cell >> kLevelStep) * 64 + level + (uint64_t{kind} << 54));
    constexpr int kSmallLevel = 16;
    const size_t half = bytes_ / sizeof(Counter) / 2;
    const size_t place = line << kLevelStep | cell % (1 << kLevelStep);
    return counters_
        .load()[(level > kSmallLevel ? half : 0) + (place & (half - 1))];
  }

  MemoryBudget* budget_ = nullptr;
  size_t bytes_ = 0;
  std::atomic<Counter*> counters_ = nullptr;
  std::atomic<bool> failed_ = false;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_OCCUPANCY_H_
