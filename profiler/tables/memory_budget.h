#ifndef HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_
#define HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_

#include <atomic>
#include <cstddef>

#include "base/system.h"

namespace heapsift {

// A share of HEAPSIFT_MAX_MEMORY. Lock-free.
class MemoryBudget {
 public:
  constexpr MemoryBudget() = default;

  bool Spend(size_t bytes) {
    size_t remaining = remaining_.load();
    do {
      if (bytes > remaining) return false;
    } while (!remaining_.compare_exchange_weak(remaining, remaining - bytes));
    return true;
  }
  void Add(size_t bytes) { remaining_.fetch_add(bytes); }
  size_t remaining() const { return remaining_.load(); }

  // Zeroed pages, or null if either the budget or the kernel refuses.
  void* Map(size_t bytes) {
    if (!Spend(bytes)) return nullptr;
    void* pages = MapLastingMemory(bytes);
    if (pages == nullptr) Add(bytes);
    return pages;
  }
  void Unmap(void* pages, size_t bytes) {
    UnmapMemory(pages, bytes);
    Add(bytes);
  }

 private:
  std::atomic<size_t> remaining_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_
