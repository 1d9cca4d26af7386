#include "unwind/walk/rule_cache.h"

namespace heapsift {

RuleCache::Entry& RuleCache::WayOf(uint64_t key, size_t way) {
  return entries_[Shift(key) + (SetFor(key).Home(key) ^ way)];
}

bool RuleCache::TryInsert(uint64_t key, Rule rule) {
  const uint64_t pc = key & ~kSecondSet;
  for (size_t way = 0; way < kWays; ++way) {
    Entry& entry = WayOf(key, way);
    if (Rule held(0); entry.Matches(0, held) || entry.Matches(pc, held)) {
      entry.Set(pc, rule);
      return true;
    }
  }
  return false;
}

void RuleCache::Insert(uint64_t key, Rule rule) {
  const uint32_t growths = growths_.load();
  if (TryInsert(key, rule)) return;
  if (LengthAfter(growths) < kEntries) {
    Grow(growths);
    if (TryInsert(key, rule)) return;
  }
  // Varying the victim keeps two hot keys from evicting each other for ever.
  WayOf(key, evictions_.fetch_add(1, std::memory_order_relaxed) % kWays)
      .Set(key & ~kSecondSet, rule);
}

// A rule that is lost on the way is only worked out again.
void RuleCache::Grow(uint32_t growths) {
  const size_t old_length = LengthAfter(growths);
  if (!growths_.compare_exchange_strong(growths, growths + 1)) return;
  const Set old(entries_, old_length);
  for (size_t at = 0; at < old_length + kWays; ++at) {
    Entry& entry = entries_[at];
    const Rule rule(entry.rule.load(std::memory_order_acquire));
    const uint64_t pc =
        rule.bits() ^ entry.check.load(std::memory_order_relaxed);
    if (pc == 0) continue;
    entry.Set(0, Rule(0));
    // To move it could bring it back after EraseIf has passed.
    if (rule.unloadable()) continue;
    // Halves of two writes lie in the line of neither.
    for (const uint64_t set : {uint64_t{0}, kSecondSet}) {
      if (((at - Shift(set)) ^ old.Home(pc)) < kWays) TryInsert(pc | set, rule);
    }
  }
}

}  // namespace heapsift
