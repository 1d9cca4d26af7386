#ifndef HEAPSIFT_PROFILER_TABLES_TABLE_HANDLE_H_
#define HEAPSIFT_PROFILER_TABLES_TABLE_HANDLE_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/align.h"
#include "base/arch.h"
#include "profiler/tables/memory_budget.h"

namespace heapsift {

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

#endif  // HEAPSIFT_PROFILER_TABLES_TABLE_HANDLE_H_
