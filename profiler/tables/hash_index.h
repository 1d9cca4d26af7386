// Finds handles by a hash, with no lock, and grows without ever moving an
// entry.
//
// It is a series of tables, each up to four times as long as the last. A tenant
// (a slot, or a site's record) enrols in one for good, and has at most one
// entry at a time, so no table can fill. A search looks at one bucket in each.

#ifndef HEAPSIFT_PROFILER_TABLES_HASH_INDEX_H_
#define HEAPSIFT_PROFILER_TABLES_HASH_INDEX_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/align.h"
#include "base/arch.h"
#include "profiler/tables/handle.h"
#include "profiler/tables/memory_budget.h"

namespace heapsift {

class HashIndex {
 public:
  using Level = uint8_t;

  constexpr HashIndex() = default;

  // Makes room for `count` more tenants, each of which takes `cost` more bytes
  // of `budget`. Returns the table that they belong to.
  std::optional<Level> Enrol(size_t count, size_t cost, MemoryBudget& budget);

  void Insert(Level level, uint64_t hash, Handle handle);
  // Only for the thread that has taken the handle out of use.
  void Erase(Level level, uint64_t hash, Handle handle);

  // Offers `accept` each handle that may have this hash, until it returns true.
  template <typename Accept>
  [[gnu::always_inline]] bool Find(uint64_t hash, Accept accept) const {
    for (size_t level = level_count_.load(); level-- > 0;) {
      const Table table = tables_[level].load(std::memory_order_acquire);
      for (size_t step = 0; step < table.length(); ++step) {
        const Bucket& bucket = table.Probe(hash, step);
        for (uint32_t ways = bucket.WaysWith(Tag(hash), ~kHandleMask);
             ways != 0; ways &= ways - 1) {
          const uint64_t entry = bucket.entries[std::countr_zero(ways)].load(
              std::memory_order_acquire);
          if ((entry & ~kHandleMask) == Tag(hash) &&
              accept(entry & kHandleMask)) {
            return true;
          }
        }
        if (bucket.passed.load(std::memory_order_acquire) == 0) break;
      }
    }
    return false;
  }

 private:
  static constexpr size_t kMaxLevels = 32;
  static constexpr size_t kTenantsPerBucket = 4;

  struct alignas(64) Bucket {
    // One bit for each way. It has no branch, since none could be predicted.
    uint32_t WaysWith(uint64_t bits, uint64_t mask = ~uint64_t{0}) const {
      uint32_t ways = 0;
#pragma GCC unroll 7
      for (size_t i = 0; i < std::size(entries); ++i) {
        const uint64_t entry = entries[i].load(std::memory_order_relaxed);
        ways |= ((entry & mask) == bits ? 1U : 0U) << i;
      }
      return ways;
    }

    std::atomic<uint64_t> entries[7];
    // Entries that found this bucket full and went on. At 0, a search stops.
    std::atomic<uint64_t> passed;
  };

  // A page-aligned address and the logarithm of a length, in one word.
  struct Table {
    size_t length() const { return size_t{1} << word % kPageSize; }
    Bucket& Probe(uint64_t hash, size_t step) const {
      return reinterpret_cast<Bucket*>(
          RoundDown(word, kPageSize))[(hash + step) & (length() - 1)];
    }

    uintptr_t word;
  };

  // Never 0, so that no empty way matches.
  static uint64_t Tag(uint64_t hash) {
    return (hash | uint64_t{1} << kHandleBits) & ~kHandleMask;
  }
  bool AddLevel(size_t level, size_t cost, MemoryBudget& budget);

  std::atomic<size_t> level_count_ = 0;
  std::atomic<Table> tables_[kMaxLevels] = {};
  std::atomic<size_t> tenants_[kMaxLevels] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HASH_INDEX_H_
