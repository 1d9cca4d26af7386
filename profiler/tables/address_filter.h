#ifndef HEAPSIFT_PROFILER_TABLES_ADDRESS_FILTER_H_
#define HEAPSIFT_PROFILER_TABLES_ADDRESS_FILTER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/arch.h"
#include "profiler/tables/memory_budget.h"

namespace heapsift {

// Tells free, in four instructions, that a block was not sampled. It counts
// live samples in cells chosen by address bits, so that neighbouring blocks
// share cache lines, and grows with their number, so that false positives stay
// near one in a hundred however large the heap.
class AddressFilter {
 public:
  static constexpr int kFirstShift = 18;
  // One word holds both the table's address and, in its low five bits, the
  // shift that yields an index. x86 takes a shift count from those bits anyway.
  static constexpr size_t kShiftRange = 32;

  struct FirstTable {
    alignas(kShiftRange)
        uint8_t cells[(size_t{1} << (32 - kFirstShift)) + kShiftRange] = {};
  };

  constexpr explicit AddressFilter(FirstTable& table)
      : cells_(table.cells + kFirstShift) {}

  // Any thread, no lock.
  [[gnu::always_inline]] bool MayContain(const void* block) const {
    return HashedByteIsSet<kFactor>(cells_.load(std::memory_order_acquire),
                                    reinterpret_cast<uintptr_t>(block));
  }

  // The rest is for one thread at a time.

  void Add(uintptr_t address) { Change(cells_.load(), address, 1); }
  void Remove(uintptr_t address) { Change(cells_.load(), address, -1); }

  bool IsTooSmallFor(size_t count) const {
    constexpr size_t kCellsPerSample = 64;
    constexpr int kLastShift = 8;
    const int shift = Shift(cells_.load());
    return count * kCellsPerSample > Length(shift) && shift > kLastShift;
  }

  // Moves to a larger table, if `budget` allows. `for_each` must pass every
  // address in the filter to its argument.
  using Visitor = absl::FunctionRef<void(uintptr_t)>;
  void Grow(MemoryBudget& budget, absl::FunctionRef<void(Visitor)> for_each) {
    const int shift = Shift(cells_.load()) - 2;
    auto* table = static_cast<uint8_t*>(budget.Map(Length(shift) + kPageSize));
    if (table == nullptr) return;
    for_each([&](uintptr_t address) { Change(table + shift, address, 1); });
    // The old table stays mapped for readers. It still holds every block that
    // they can be freeing.
    cells_.store(table + shift, std::memory_order_release);
  }

 private:
  // Adds high address bits to the index, which spreads blocks that lie a power
  // of two apart.
  static constexpr uint32_t kFactor = (1 << 10) + 1;

  static size_t Length(int shift) { return size_t{1} << (32 - shift); }
  static int Shift(const uint8_t* cells) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(cells) % kShiftRange);
  }
  static uint8_t* Cell(uint8_t* cells, uintptr_t address) {
    return cells + (static_cast<uint32_t>(address) * kFactor >> Shift(cells));
  }
  static uint8_t Load(const uint8_t* cell) {
    return __atomic_load_n(cell, __ATOMIC_RELAXED);
  }
  // A full cell has lost count, and stays full.
  static void Change(uint8_t* cells, uintptr_t address, int change) {
    uint8_t* cell = Cell(cells, address);
    if (Load(cell) == UINT8_MAX) return;
    __atomic_store_n(cell, Load(cell) + change, __ATOMIC_RELAXED);
  }

  std::atomic<uint8_t*> cells_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_ADDRESS_FILTER_H_
