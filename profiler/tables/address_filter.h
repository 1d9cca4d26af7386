// Tells free, in four instructions, that a block was not sampled.
//
// It counts live samples in cells chosen by address bits, so that neighbouring
// blocks share cache lines. A count that is too high only sends a free the slow
// way; one that is too low would leave a false leak. So every step errs
// upwards.
//
// To keep false positives to a few in a hundred, it moves to ever larger
// tables, or levels. The newest is filled a little at a time while the one
// before still answers. Old tables stay mapped, for readers that were held up.

#ifndef HEAPSIFT_PROFILER_TABLES_ADDRESS_FILTER_H_
#define HEAPSIFT_PROFILER_TABLES_ADDRESS_FILTER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/arch.h"
#include "profiler/tables/memory_budget.h"

namespace heapsift {

class AddressFilter {
 public:
  using Level = uint8_t;

  static constexpr int kFirstShift = 18;
  // One word holds both the table's address and, in its low five bits, the
  // shift that yields an index. x86 takes a shift count from those bits anyway.
  static constexpr size_t kShiftRange = 32;

  struct FirstTable {
    alignas(kShiftRange)
        uint8_t cells[(size_t{1} << (32 - kFirstShift)) + kShiftRange] = {};
  };

  constexpr explicit AddressFilter(FirstTable& table)
      : cells_(table.cells + kFirstShift), tables_{table.cells + kFirstShift} {}

  [[gnu::always_inline]] bool MayContain(const void* block) const {
    return HashedByteIsSet<kFactor>(cells_.load(std::memory_order_acquire),
                                    reinterpret_cast<uintptr_t>(block));
  }

  // The level that answers, and the one that is being filled, if it differs.
  struct Levels {
    bool operator==(const Levels&) const = default;

    Level active;
    Level newest;
  };
  Levels levels() const {
    const int shift = Shift(cells_.load());
    return {static_cast<Level>((kFirstShift - shift) / 2), newest_.load()};
  }

  // Whether `level`, which has been the newest, still is, and answers.
  bool HasOnly(Level level) const {
    return cells_.load() == tables_[level].load(std::memory_order_relaxed) &&
           newest_.load() == level;
  }

  void Count(Level level, uintptr_t address) { Change(level, address, 1); }
  void Uncount(Level level, uintptr_t address) { Change(level, address, -1); }

  // Starts a new level, if `capacity` samples need one and `budget` allows.
  void GrowFor(size_t capacity, MemoryBudget& budget);
  // Call once every live sample is counted in `level`.
  void Activate(Level level);

 private:
  // Adds high address bits to the index, which spreads blocks that lie a power
  // of two apart.
  static constexpr uint32_t kFactor = (1 << 10) + 1;
  static constexpr size_t kLevelCount = 6;

  static int Shift(const uint8_t* cells) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(cells) % kShiftRange);
  }

  // A full cell has lost count, and stays full.
  void Change(Level level, uintptr_t address, int change) {
    uint8_t* cells = tables_[level].load(std::memory_order_acquire);
    const std::atomic_ref<uint8_t> cell(
        cells[static_cast<uint32_t>(address) * kFactor >> Shift(cells)]);
    uint8_t count = cell.load(std::memory_order_relaxed);
    while (count != UINT8_MAX &&
           !cell.compare_exchange_weak(count, count + change)) {
    }
  }

  std::atomic<uint8_t*> cells_;
  std::atomic<uint8_t*> tables_[kLevelCount];
  std::atomic<Level> newest_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_ADDRESS_FILTER_H_
