#ifndef HEAPSIFT_UNWIND_RULE_CACHE_H_
#define HEAPSIFT_UNWIND_RULE_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "unwind/rule.h"

namespace heapsift {

// A lock-free cache of rules, shared by all threads. A key has four ways, in
// one cache line.
//
// An entry is two words, the rule and (key ^ rule), so a reader that sees
// halves of two writes finds no match. A false match would still do no harm
// beyond one wrong stack: every rule's reads are checked.
class RuleCache {
 public:
  // `key` must not be 0.
  [[gnu::always_inline]] bool Find(uint64_t key, Rule& rule) const {
    const size_t home = Home(key);
    if (entries_[home].Matches(key, rule)) [[likely]]
      return true;
    for (size_t way = 1; way < kWays; ++way) {
      if (entries_[home ^ way].Matches(key, rule)) return true;
    }
    return false;
  }

  void Insert(uint64_t key, Rule rule) {
    const size_t home = Home(key);
    // With no free way, varying the victim keeps two hot keys from evicting
    // each other for ever.
    size_t victim = kWays;
    for (size_t way = 0; way < kWays && victim == kWays; ++way) {
      const uint64_t held = entries_[home ^ way].key();
      if (held == 0 || held == key) victim = way;
    }
    if (victim == kWays) {
      victim = evictions_.fetch_add(1, std::memory_order_relaxed) % kWays;
    }
    Entry& entry = entries_[home ^ victim];
    entry.rule.store(rule.bits(), std::memory_order_relaxed);
    entry.check.store(key ^ rule.bits(), std::memory_order_relaxed);
  }

 private:
  static constexpr size_t kWays = 4;
  static constexpr size_t kEntries = 1 << 14;

  struct Entry {
    uint64_t key() const {
      return rule.load(std::memory_order_relaxed) ^
             check.load(std::memory_order_relaxed);
    }
    bool Matches(uint64_t key, Rule& out) const {
      out = Rule(rule.load(std::memory_order_relaxed));
      return (out.bits() ^ check.load(std::memory_order_relaxed)) == key;
    }

    std::atomic<uint64_t> rule = 0;
    std::atomic<uint64_t> check = 0;
  };

  // Each frame's lookup waits for the previous frame's, so every cycle of this
  // hash is paid on every frame.
  static size_t Home(uint64_t key) { return (key ^ key >> 12) % kEntries; }

  alignas(64) Entry entries_[kEntries];
  std::atomic<size_t> evictions_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_RULE_CACHE_H_
