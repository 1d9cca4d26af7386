#ifndef HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_
#define HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_

#include <cstddef>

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

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_MEMORY_BUDGET_H_
