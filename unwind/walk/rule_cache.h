#ifndef HEAPSIFT_UNWIND_WALK_RULE_CACHE_H_
#define HEAPSIFT_UNWIND_WALK_RULE_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "unwind/walk/rule.h"

namespace heapsift {

// A lock-free cache of rules, shared by all threads. A key has four ways, in
// one cache line.
//
// An entry is two words, the rule and (pc ^ rule), so a reader that sees
// halves of two writes finds no match. A false match would still do no harm
// beyond one wrong stack: every rule's reads are checked.
class RuleCache {
  static constexpr size_t kWays = 4;
  static constexpr size_t kEntries = 1 << 14;

  struct Entry {
    bool Matches(uint64_t pc, Rule& out) const {
      // Whoever finds a rule goes on to read the module that it names.
      out = Rule(rule.load(std::memory_order_acquire));
      return (out.bits() ^ check.load(std::memory_order_relaxed)) == pc;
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
          (pc & kInstructionSpacing * (kEntries - 1)) *
              (sizeof(Entry) / kInstructionSpacing));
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
    explicit Set(const Entry* entries) : entries_(entries) {}

    const Entry* entries_;
  };

  Set SetFor(uint64_t key) const { return Set(entries_ + Shift(key)); }

  bool Find(uint64_t key, Rule& rule) const {
    return SetFor(key).Find(key & ~kSecondSet, rule);
  }

  void Insert(uint64_t key, Rule rule) {
    const uint64_t pc = key & ~kSecondSet;
    Entry* const set = entries_ + Shift(key);
    size_t way = 0;
    for (Rule held(0); way < kWays; ++way) {
      const Entry& entry = set[Home(pc) ^ way];
      if (entry.Matches(0, held) || entry.Matches(pc, held)) break;
    }
    // Varying the victim keeps two hot keys from evicting each other for ever.
    if (way == kWays) {
      way = evictions_.fetch_add(1, std::memory_order_relaxed) % kWays;
    }
    Entry& entry = set[Home(pc) ^ way];
    entry.rule.store(rule.bits(), std::memory_order_release);
    entry.check.store(pc ^ rule.bits(), std::memory_order_relaxed);
  }

  template <typename Predicate>
  void EraseIf(Predicate is_stale) {
    for (Entry& entry : entries_) {
      if (!is_stale(Rule(entry.rule.load(std::memory_order_relaxed)))) continue;
      entry.rule.store(0, std::memory_order_relaxed);
      entry.check.store(0, std::memory_order_relaxed);
    }
  }

 private:
  // Each frame's lookup waits for the previous frame's, so the hash is one
  // instruction. The lowest bits of a return address add nothing.
  static size_t Home(uint64_t pc) {
    return pc / kInstructionSpacing % kEntries;
  }
  static size_t Shift(uint64_t key) { return key / kSecondSet * kWays; }

  alignas(64) Entry entries_[kEntries + kWays];
  std::atomic<size_t> evictions_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_RULE_CACHE_H_
