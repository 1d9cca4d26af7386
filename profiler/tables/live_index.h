#ifndef HEAPSIFT_PROFILER_TABLES_LIVE_INDEX_H_
#define HEAPSIFT_PROFILER_TABLES_LIVE_INDEX_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "profiler/records.h"
#include "profiler/tables/address_filter.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/table_handle.h"

namespace heapsift {

// Maps the address of each live sample to its slot, and keeps the filter in
// step. Entries never move within a table, so Contains needs no lock.
class LiveIndex {
 public:
  constexpr LiveIndex() = default;

  // Exact for a block that the caller owns. Any thread.
  bool Contains(uintptr_t address) const;

  // The rest is for one thread at a time.

  // Makes room for one more entry.
  bool Reserve(AddressFilter& filter, MemoryBudget& budget);
  // `address` must be absent. Fails only if the table is completely full.
  bool Insert(uintptr_t address, Ref slot, AddressFilter& filter);
  // Returns the slot, or 0.
  Ref Erase(uintptr_t address, AddressFilter& filter);

  // `visit` may erase the entry that it is given.
  void ForEach(absl::FunctionRef<void(uintptr_t, Ref)> visit) const;

  size_t size() const { return size_; }

 private:
  static constexpr size_t kWays = 5;

  struct alignas(64) Bucket {
    std::atomic<uintptr_t> addresses[kWays];
    Ref slots[kWays];
    // Entries that found this bucket full and went on. At 0, a search stops.
    std::atomic<uint32_t> passed;
  };
  using Table = TableHandle<Bucket>;

  struct Position {
    size_t distance;  // From the home bucket.
    size_t way;       // kWays if not found.
  };

  static size_t Home(Table table, uintptr_t address);
  static Position Find(Table table, uintptr_t address);
  static bool Place(Table table, uintptr_t address, Ref slot);
  bool Grow(MemoryBudget& budget);

  std::atomic<Table> table_{};
  size_t size_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_LIVE_INDEX_H_
