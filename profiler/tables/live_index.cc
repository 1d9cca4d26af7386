#include "profiler/tables/live_index.h"

#include <sys/mman.h>

#include "base/hash.h"
#include "base/system.h"

namespace heapsift {
namespace {

// Only one thread writes, so no locked instruction is needed.
void AddTo(std::atomic<uint32_t>& counter, int change) {
  counter.store(counter.load(std::memory_order_relaxed) + change,
                std::memory_order_release);
}

}  // namespace

size_t LiveIndex::Home(Table table, uintptr_t address) {
  return (address ^ address >> 20) * kGoldenRatio >> (64 - table.log_length());
}

LiveIndex::Position LiveIndex::Find(Table table, uintptr_t address) {
  if (address == 0 || table.length() == 0) return {0, kWays};
  const size_t home = Home(table, address);
  for (size_t distance = 0; distance < table.length(); ++distance) {
    const Bucket& bucket = table[home + distance];
    for (size_t way = 0; way < kWays; ++way) {
      if (bucket.addresses[way].load(std::memory_order_acquire) == address) {
        return {distance, way};
      }
    }
    if (bucket.passed.load(std::memory_order_acquire) == 0) break;
  }
  return {0, kWays};
}

bool LiveIndex::Contains(uintptr_t address) const {
  while (true) {
    const Table table = table_.load(std::memory_order_acquire);
    if (Find(table, address).way != kWays) return true;
    // A table that has been replaced reads as empty.
    if (table_.load(std::memory_order_acquire) == table) return false;
  }
}

bool LiveIndex::Place(Table table, uintptr_t address, Ref slot) {
  for (size_t distance = 0; distance < table.length(); ++distance) {
    Bucket& bucket = table[Home(table, address) + distance];
    for (size_t way = 0; way < kWays; ++way) {
      if (bucket.addresses[way].load(std::memory_order_relaxed) == 0) {
        bucket.slots[way] = slot;
        bucket.addresses[way].store(address, std::memory_order_release);
        return true;
      }
    }
    AddTo(bucket.passed, 1);
  }
  return false;
}

bool LiveIndex::Grow(MemoryBudget& budget) {
  const Table old = table_.load();
  const Table grown = old.MapLarger(budget);
  if (grown.length() == 0) return false;
  ForEach([&](uintptr_t address, Ref slot) { Place(grown, address, slot); });
  table_.store(grown, std::memory_order_release);
  // Readers may still be in the old table: free its pages, but keep it mapped.
  if (old.length() != 0 &&
      Syscall(SYS_madvise, old.entries(), old.bytes(), MADV_DONTNEED) == 0) {
    budget.Refund(old.bytes());
  }
  return true;
}

bool LiveIndex::Reserve(AddressFilter& filter, MemoryBudget& budget) {
  constexpr size_t kMostPerBucket = 3;
  if (size_ >= table_.load().length() * kMostPerBucket && !Grow(budget)) {
    return false;
  }
  // Tried only at each doubling, since the budget may keep refusing.
  if ((size_ & (size_ - 1)) == 0 && filter.IsTooSmallFor(size_ + size_ / 2)) {
    filter.Grow(budget, [this](AddressFilter::Visitor add) {
      ForEach([&](uintptr_t address, Ref) { add(address); });
    });
  }
  return true;
}

// The filter is raised first and lowered last, so that it never misses an
// entry, even in a child forked in between.
bool LiveIndex::Insert(uintptr_t address, Ref slot, AddressFilter& filter) {
  filter.Add(address);
  ++size_;
  if (Place(table_.load(), address, slot)) return true;
  --size_;
  filter.Remove(address);
  return false;
}

Ref LiveIndex::Erase(uintptr_t address, AddressFilter& filter) {
  const Table table = table_.load();
  const Position found = Find(table, address);
  if (found.way == kWays) return 0;
  const size_t home = Home(table, address);
  Bucket& bucket = table[home + found.distance];
  bucket.addresses[found.way].store(0, std::memory_order_release);
  for (size_t distance = 0; distance < found.distance; ++distance) {
    AddTo(table[home + distance].passed, -1);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  filter.Remove(address);
  --size_;
  return bucket.slots[found.way];
}

void LiveIndex::ForEach(absl::FunctionRef<void(uintptr_t, Ref)> visit) const {
  const Table table = table_.load();
  for (size_t index = 0; index < table.length(); ++index) {
    for (size_t way = 0; way < kWays; ++way) {
      const uintptr_t address =
          table[index].addresses[way].load(std::memory_order_relaxed);
      if (address != 0) visit(address, table[index].slots[way]);
    }
  }
}

}  // namespace heapsift
