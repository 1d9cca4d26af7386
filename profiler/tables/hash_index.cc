#include "profiler/tables/hash_index.h"

#include <bit>

namespace heapsift {

std::optional<HashIndex::Level> HashIndex::Enrol(size_t count, size_t cost,
                                                 MemoryBudget& budget) {
  while (true) {
    const size_t levels = level_count_.load();
    if (levels > 0 &&
        tenants_[levels - 1].fetch_add(count) + count <=
            tables_[levels - 1].load().length() * kTenantsPerBucket) {
      return levels - 1;
    }
    if (!AddLevel(levels, cost, budget)) return std::nullopt;
  }
}

bool HashIndex::AddLevel(size_t level, size_t cost, MemoryBudget& budget) {
  if (level == kMaxLevels) return false;
  if (Table none = tables_[level].load(); none.word == 0) {
    constexpr size_t kShortest = kPageSize / sizeof(Bucket);
    size_t length =
        level == 0 ? kShortest : 4 * tables_[level - 1].load().length();
    // No longer than the tenants that the budget can still pay for need.
    const size_t affordable =
        budget.remaining() / (kTenantsPerBucket * cost + sizeof(Bucket));
    while (length > kShortest && length / 2 >= affordable) length /= 2;
    void* pages = budget.Map(length * sizeof(Bucket));
    if (pages == nullptr) return false;
    const Table table = {reinterpret_cast<uintptr_t>(pages) |
                         std::countr_zero(length)};
    if (!tables_[level].compare_exchange_strong(none, table)) {
      budget.Unmap(pages, length * sizeof(Bucket));
    }
  }
  level_count_.compare_exchange_strong(level, level + 1);
  return true;
}

void HashIndex::InsertElsewhere(Level level, uint64_t hash, Handle handle) {
  const Table table = TableAt(level);
  // It ends, since the table has more ways than tenants.
  for (size_t step = 0;; ++step) {
    Bucket& bucket = table.Probe(hash, step);
    while (const uint32_t ways = bucket.WaysWith(0)) {
      uint64_t empty = 0;
      // From the end, which is no hash's home.
      if (bucket.entries[std::bit_width(ways) - 1].compare_exchange_strong(
              empty, Tag(hash) | handle)) {
        return;
      }
    }
    bucket.passed.fetch_add(1);
  }
}

void HashIndex::EraseElsewhere(Level level, uint64_t hash, Handle handle) {
  const Table table = TableAt(level);
  for (size_t step = 0; step < table.length(); ++step) {
    Bucket& bucket = table.Probe(hash, step);
    if (const uint32_t ways = bucket.WaysWith(Tag(hash) | handle)) {
      bucket.entries[std::countr_zero(ways)].store(0,
                                                   std::memory_order_release);
      while (step-- > 0) table.Probe(hash, step).passed.fetch_sub(1);
      return;
    }
  }
}

}  // namespace heapsift
