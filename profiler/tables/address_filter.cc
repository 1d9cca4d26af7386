#include "profiler/tables/address_filter.h"

namespace heapsift {

void AddressFilter::GrowFor(size_t capacity, MemoryBudget& budget) {
  Levels now = levels();
  // Leaving the first table costs little memory, so it is left sooner.
  const size_t cells_per_sample = now.newest == 0 ? 64 : 32;
  const Level next = now.newest + 1;
  const int shift = kFirstShift - 2 * next;
  const size_t length = size_t{1} << (32 - shift);
  if (now.active != now.newest || next == kLevelCount ||
      capacity * cells_per_sample <= length / 4) {
    return;
  }
  if (uint8_t* none = tables_[next].load(); none == nullptr) {
    auto* table = static_cast<uint8_t*>(budget.Map(length + kPageSize));
    if (table == nullptr) return;
    if (!tables_[next].compare_exchange_strong(none, table + shift)) {
      budget.Unmap(table, length + kPageSize);
    }
  }
  newest_.compare_exchange_strong(now.newest, next);
}

void AddressFilter::Activate(Level level) {
  uint8_t* previous = tables_[level - 1].load();
  cells_.compare_exchange_strong(previous, tables_[level].load());
}

}  // namespace heapsift
