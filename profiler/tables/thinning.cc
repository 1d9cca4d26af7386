// What HeapTables does at its cap, or when the ledger cannot grow.
//
// Samples that stand for less than a widened interval play double or nothing.
// That frees slots, and keeps every estimate unbiased.

#include <algorithm>

#include "base/hash.h"
#include "base/options.h"
#include "profiler/tables/heap_tables.h"

namespace heapsift {
namespace {

constexpr int kPicksPerInterval = 256;

}  // namespace

// 0 if the sample loses its gamble, or nothing can be freed for it.
[[gnu::noinline]] Handle HeapTables::TakeSlotUnderPressure(v2::SiteRecord& site,
                                                           Weight weight,
                                                           uint8_t& doublings) {
  const std::optional<uint8_t> won = Gamble(weight);
  if (!won) return 0;
  doublings = *won;
  if (records_.FindPlaceInLedger(site.record)) ThinToPlaceInLedger(site);
  const size_t capacity = samples_.capacity();
  const Handle slot = samples_.TakeSlot();
  // Only a ledger that was cramped, and has room again, lets the table grow.
  if (samples_.capacity() > capacity && widened_interval() != 0) {
    fields().SetSetting(&v2::Settings::widened_interval, 0);
  }
  return slot != 0 ? slot : ThinUntilASlotIsFree();
}

uint64_t HeapTables::NextRandom() {
  return Mix(random_.fetch_add(kGoldenRatio, std::memory_order_relaxed));
}

// How often a sample's weight doubles to reach the widened interval, or nothing
// if it loses one of those tosses.
std::optional<uint8_t> HeapTables::Gamble(Weight weight) {
  const uint64_t widened = widened_interval();
  if (widened == 0) [[likely]] {
    return 0;
  }
  // An empty block counts as one byte.
  const uint64_t bytes = std::max(weight.bytes, weight.objects) / Weight::kOne;
  uint8_t doublings = 0;
  while (3 * (bytes << doublings) < 2 * widened) ++doublings;
  if (doublings != 0 && NextRandom() >> (64 - doublings) != 0) {
    return std::nullopt;
  }
  return doublings;
}

void HeapTables::Thin(const SampleTable::Seen& seen) {
  const Weight before = seen.weight();
  const std::optional<uint8_t> doublings = Gamble(before);
  if (!doublings) {
    TryRemove(seen);
    return;
  }
  // A free may take the sample's own pin away at any moment.
  if (*doublings == 0 || !sites_.TryPin(seen.state.site)) return;
  SampleTable::Seen after = seen;
  after.state.doublings += *doublings;
  if (samples_.TryChange(seen, after.state)) {
    v2::SiteRecord& site = sites_.At(seen.state.site);
    if (site.place.lane == 0) peak_.NoteThinning(before);
    AddWeight(site, {after.weight().objects - before.objects,
                     after.weight().bytes - before.bytes});
  }
  sites_.Unpin(seen.state.site);
}

// Slots are picked at random, so that a run of large blocks cannot pass for the
// whole table, and the work is the same however large that is.
[[gnu::noinline]] Handle HeapTables::ThinUntilASlotIsFree() {
  for (bool more = true; more;) {
    const uint64_t widened = widened_interval();
    bool saw_sample = false;
    for (int i = 0; i < kPicksPerInterval; ++i) {
      const std::optional<SampleTable::Seen> seen = samples_.Pick(NextRandom());
      if (!seen) continue;
      if (seen->state.site != 0 && seen->state.detached == 0) {
        saw_sample = true;
        Thin(*seen);
        if (samples_.Read(seen->slot).state.site != 0) continue;
      }
      if (const Handle slot = samples_.TakeSlot()) return slot;
    }
    more = saw_sample && Widen(widened);
  }
  fields().CountMissedSamples(1);
  return 0;
}

// Sites that lose their last sample give up their places to new ones.
[[gnu::noinline]] void HeapTables::ThinToPlaceInLedger(v2::SiteRecord& site) {
  // Fewer say too little of the whole heap.
  constexpr size_t kFewestSamples = 200;
  const size_t before = samples_.size();
  if (before < kFewestSamples || !records_.LedgerIsCramped()) return;
  const auto thin_some = [this] {
    for (int i = 0; i < kPicksPerInterval; ++i) {
      const std::optional<SampleTable::Seen> seen = samples_.Pick(NextRandom());
      if (seen && seen->state.site != 0 && seen->state.detached == 0)
        Thin(*seen);
    }
  };
  const uint64_t widened = widened_interval();
  thin_some();
  if (samples_.size() >= before && Widen(widened)) thin_some();
  records_.FindPlaceInLedger(site.record);
}

// Doubling from the start, since a few huge blocks would mislead any guess from
// the mean. False if it is at its limit.
bool HeapTables::Widen(uint64_t from) {
  if (from == kMaxSampleBytes) return false;
  const uint64_t to =
      std::min(2 * std::max({from, interval(), uint64_t{8}}), kMaxSampleBytes);
  v2::Header& stored = header();
  if (Atomic(stored.settings.widened_interval)
          .compare_exchange_strong(from, to)) {
    narrow_below_.store(samples_.size() / 4 + 1);
    ++Atomic(stored.losses.thinnings);
    records_.HeaderChanged(stored.settings);
    records_.HeaderChanged(stored.losses);
  }
  return true;
}

// Halves the interval each time that the number of samples halves.
[[gnu::noinline]] void HeapTables::Narrow() {
  size_t threshold = narrow_below_.load();
  if (samples_.size() >= threshold ||
      !narrow_below_.compare_exchange_strong(threshold, threshold / 2)) {
    return;
  }
  const bool is_last = threshold == 1 || samples_.size() == 0;
  fields().SetSetting(&v2::Settings::widened_interval,
                      is_last ? 0 : widened_interval() / 2);
}

}  // namespace heapsift
