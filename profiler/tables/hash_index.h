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
#include "base/check.h"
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

  [[gnu::always_inline]] void Insert(Level level, uint64_t hash,
                                     Handle handle) {
    HEAPSIFT_DCHECK(handle != 0 && handle <= kHandleMask);
    uint64_t empty = 0;
    if (!TableAt(level).Home(hash).compare_exchange_strong(
            empty, Tag(hash) | handle)) {
      InsertElsewhere(level, hash, handle);
    }
  }
  // Only for the thread that has taken the handle out of use.
  [[gnu::always_inline]] void Erase(Level level, uint64_t hash, Handle handle) {
    std::atomic<uint64_t>& home = TableAt(level).Home(hash);
    if (home.load(std::memory_order_relaxed) == (Tag(hash) | handle)) {
      home.store(0, std::memory_order_release);
    } else {
      EraseElsewhere(level, hash, handle);
    }
  }

  // What is in the first place where a handle with this hash would be put, or
  // 0. In a small index that is nearly always the one.
  [[gnu::always_inline]] Handle Guess(uint64_t hash) const {
    const size_t levels = level_count_.load();
    if (levels == 0) return 0;
    const uint64_t rest =
        TableAt(levels - 1).Home(hash).load(std::memory_order_acquire) ^
        Tag(hash);
    return rest <= kHandleMask ? rest : 0;
  }

  // Offers `accept` each handle that may have this hash, until it returns true.
  template <typename Accept>
  [[gnu::always_inline]] bool Find(uint64_t hash, Accept accept) const {
    for (size_t level = level_count_.load(); level-- > 0;) {
      const Table table = TableAt(level);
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

    // The way of the first bucket that is tried first. It is one of four, by
    // bits that choose neither the bucket nor the tag.
    std::atomic<uint64_t>& Home(uint64_t hash) const {
      return Probe(hash, 0).entries[hash >> (kHandleBits - 2) & 3];
    }

    uintptr_t word;
  };

  // Never 0, so that no empty way matches.
  static uint64_t Tag(uint64_t hash) {
    return (hash | uint64_t{1} << kHandleBits) & ~kHandleMask;
  }
  Table TableAt(size_t level) const {
    return tables_[level].load(std::memory_order_acquire);
  }
  void InsertElsewhere(Level level, uint64_t hash, Handle handle);
  void EraseElsewhere(Level level, uint64_t hash, Handle handle);
  bool AddLevel(size_t level, size_t cost, MemoryBudget& budget);

  std::atomic<size_t> level_count_ = 0;
  std::atomic<Table> tables_[kMaxLevels] = {};
  std::atomic<size_t> tenants_[kMaxLevels] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HASH_INDEX_H_
