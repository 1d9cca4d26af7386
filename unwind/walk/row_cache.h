#ifndef HEAPSIFT_UNWIND_WALK_ROW_CACHE_H_
#define HEAPSIFT_UNWIND_WALK_ROW_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/stack_trace.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/memory.h"

namespace heapsift {

// The last few rows that no compact rule could express, such as a signal
// frame's, with copies of their expressions. Using one reads no table, and so
// needs no probe.
class RowCache {
 public:
  struct Entry {
    AddressRange expressions() const {
      const auto start = reinterpret_cast<uint64_t>(code);
      return {start, start + sizeof code};
    }

    Frame frame = 0;
    Row row;
    uint8_t code[96] = {};
  };

  const Entry* Find(Frame frame) const {
    for (const Entry& entry : entries_) {
      if (entry.frame == frame) return &entry;
    }
    return nullptr;
  }

  // Empties the cache if `epoch` differs from the last one.
  void KeepOnlyFrom(uint64_t epoch) {
    if (epoch == epoch_) return;
    for (Entry& entry : entries_) entry.frame = 0;
    epoch_ = epoch;
  }

  // Does nothing if the row's expressions are too long or unreadable.
  void Insert(Frame frame, const Row& row, Memory& tables) {
    Entry& entry = entries_[next_++ % kEntries];
    // In this order, for a signal handler that jumps away in between.
    entry.frame = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    entry.row = row;
    size_t used = 0;
    const auto copy_expression = [&](ValueRule& rule) {
      const AddressRange source = rule.expression();
      rule.operand += rule.expression_size == 0
                          ? 0
                          : entry.expressions().begin + used - source.begin;
      for (uint64_t at = source.begin; at < source.end; ++at) {
        if (used == sizeof entry.code || !tables.Read(at, entry.code[used++])) {
          return false;
        }
      }
      return true;
    };
    for (ValueRule& rule : entry.row.registers) {
      if (!copy_expression(rule)) return;
    }
    if (copy_expression(entry.row.cfa_expression)) entry.frame = frame;
  }

 private:
  static constexpr size_t kEntries = 6;

  Entry entries_[kEntries];
  size_t next_ = 0;
  uint64_t epoch_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_ROW_CACHE_H_
