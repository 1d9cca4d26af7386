#ifndef HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_
#define HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/system.h"

namespace heapsift {

// A share of HEAPSIFT_MAX_MEMORY.
class MemoryBudget {
 public:
  constexpr MemoryBudget() = default;
  explicit MemoryBudget(size_t bytes) : remaining_(bytes) {}

  bool Spend(size_t bytes) {
    if (bytes > remaining_) return false;
    remaining_ -= bytes;
    return true;
  }
  void Refund(size_t bytes) { remaining_ += bytes; }

  // Zeroed pages, or null if either the budget or the kernel refuses.
  void* Map(size_t bytes) {
    void* pages = bytes <= remaining_ ? MapMemory(bytes) : nullptr;
    if (pages != nullptr) remaining_ -= bytes;
    return pages;
  }

 private:
  size_t remaining_ = 0;
};

// A page-aligned table and the logarithm of its length, in one word, so that
// one store replaces both. A thread that reads without the lock, and a child
// forked in mid-update, see either the old table or the new.
template <typename Entry>
class TableHandle {
 public:
  constexpr TableHandle() = default;
  TableHandle(void* entries, size_t log_length)
      : word_(reinterpret_cast<uintptr_t>(entries) | log_length) {}

  Entry* entries() const {
    return reinterpret_cast<Entry*>(RoundDown(word_, kPageSize));
  }
  size_t log_length() const { return word_ % kPageSize; }
  size_t length() const { return word_ == 0 ? 0 : size_t{1} << log_length(); }
  size_t bytes() const { return length() * sizeof(Entry); }
  // Wraps around.
  Entry& operator[](size_t index) const {
    return entries()[index & ((size_t{1} << log_length()) - 1)];
  }
  bool operator==(const TableHandle&) const = default;

  // Twice as long, or one page to begin with; empty if there is no memory.
  TableHandle MapLarger(MemoryBudget& budget) const {
    const size_t log = word_ != 0 ? log_length() + 1
                                  : std::countr_zero(kPageSize / sizeof(Entry));
    void* pages = budget.Map(sizeof(Entry) << log);
    return pages != nullptr ? TableHandle(pages, log) : TableHandle();
  }

 private:
  uintptr_t word_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_
