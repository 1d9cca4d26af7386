#ifndef HEAPSIFT_UNWIND_WALK_RULE_CACHE_H_
#define HEAPSIFT_UNWIND_WALK_RULE_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "unwind/walk/rule.h"

namespace heapsift {

// A lock-free cache of rules, shared by all threads. A key has four ways, in
// one cache line.
//
// An entry is two words, the rule and (pc ^ rule), so a reader that sees
// halves of two writes finds no match. A false match would still do no harm
// beyond one wrong stack: every rule's reads are checked.
//
// Keys scatter, and each page that they reach costs a fault. So the cache uses
// only its first page, and four times as much whenever a line is full.
class RuleCache {
  static constexpr size_t kWays = 4;
  static constexpr size_t kFewestEntries = 1 << 8;
  static constexpr size_t kEntries = 1 << 14;

  struct Entry {
    bool Matches(uint64_t pc, Rule& out) const {
      // Whoever finds a rule goes on to read the module that it names.
      out = Rule(rule.load(std::memory_order_acquire));
      return (out.bits() ^ check.load(std::memory_order_relaxed)) == pc;
    }
    void Set(uint64_t pc, Rule value) {
      rule.store(value.bits(), std::memory_order_release);
      check.store(pc ^ value.bits(), std::memory_order_relaxed);
    }

    std::atomic<uint64_t> rule = 0;
    std::atomic<uint64_t> check = 0;
  };

 public:
  // A key is a return address, plus this for a second set of rules.
  static constexpr uint64_t kSecondSet = uint64_t{1} << 63;

  // One set of rules. The second is shifted by a cache line, so the two never
  // keep an address in the same place, and a lookup pays nothing for the
  // choice.
  class Set {
   public:
    // An empty entry matches address 0, with a rule of kind kBadTable.
    [[gnu::always_inline]] bool Find(uint64_t pc, Rule& rule) const {
      // Spelled in bytes, or the compiler shifts right and then left again.
      const auto* home = reinterpret_cast<const Entry*>(
          reinterpret_cast<const char*>(entries_) +
          (pc & mask_) * (sizeof(Entry) / kInstructionSpacing));
      if (home->Matches(pc, rule)) [[likely]] {
        return true;
      }
      for (size_t way = 1; way < kWays; ++way) {
        if (entries_[Home(pc) ^ way].Matches(pc, rule)) return true;
      }
      return false;
    }

   private:
    friend class RuleCache;
    Set(const Entry* entries, size_t length)
        : entries_(entries), mask_(kInstructionSpacing * (length - 1)) {}

    // Each frame's lookup waits for the previous frame's, so the hash is one
    // instruction. The lowest bits of a return address add nothing.
    size_t Home(uint64_t pc) const {
      return (pc & mask_) / kInstructionSpacing;
    }

    const Entry* entries_;
    uint64_t mask_;
  };

  Set SetFor(uint64_t key) const { return {entries_ + Shift(key), length()}; }

  bool Find(uint64_t key, Rule& rule) const {
    return SetFor(key).Find(key & ~kSecondSet, rule);
  }

  void Insert(uint64_t key, Rule rule);

  template <typename Predicate>
  void EraseIf(Predicate is_stale) {
    for (Entry& entry : std::span(entries_, length() + kWays)) {
      if (is_stale(Rule(entry.rule.load(std::memory_order_relaxed)))) {
        entry.Set(0, Rule(0));
      }
    }
  }

 private:
  static size_t LengthAfter(uint32_t growths) {
    return kFewestEntries << 2 * growths;
  }
  size_t length() const { return LengthAfter(growths_.load()); }
  // False if its line is full.
  bool TryInsert(uint64_t key, Rule rule);
  Entry& WayOf(uint64_t key, size_t way);
  void Grow(uint32_t growths);
  static size_t Shift(uint64_t key) { return key / kSecondSet * kWays; }

  std::atomic<uint32_t> growths_ = 0;
  alignas(64) std::atomic<size_t> evictions_ = 0;
  alignas(64) Entry entries_[kEntries + kWays];
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_RULE_CACHE_H_
