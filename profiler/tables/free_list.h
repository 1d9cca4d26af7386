#ifndef HEAPSIFT_PROFILER_TABLES_FREE_LIST_H_
#define HEAPSIFT_PROFILER_TABLES_FREE_LIST_H_

#include <atomic>
#include <cstdint>

#include "base/atomic_words.h"
#include "profiler/tables/handle.h"

namespace heapsift {

// A lock-free stack of handles, each of which lends it a word for a link. The
// head counts its changes, so that a thread that was held up cannot take a
// handle that has come back for one that never left.
class FreeList {
 public:
  constexpr FreeList() = default;

  // Pushes a chain that is already linked from `first` to the owner of `link`.
  void Push(Handle first, uint64_t& link) {
    uint64_t head = head_.load(std::memory_order_relaxed);
    do {
      Store(link, head & kHandleMask);
    } while (!head_.compare_exchange_weak(head, Successor(head, first)));
  }

  // `link_of` gives a handle's word. Returns 0 if the list is empty.
  template <typename LinkOf>
  Handle Pop(LinkOf link_of) {
    uint64_t head = head_.load();
    while ((head & kHandleMask) != 0 &&
           !head_.compare_exchange_weak(
               head, Successor(head, Load(link_of(head & kHandleMask))))) {
    }
    return head & kHandleMask;
  }

  Handle first() const { return head_.load() & kHandleMask; }

 private:
  static uint64_t Successor(uint64_t head, Handle first) {
    return (head | kHandleMask) + 1 + (first & kHandleMask);
  }

  std::atomic<uint64_t> head_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_FREE_LIST_H_
