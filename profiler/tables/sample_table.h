// The live samples, found by address, with no lock.
//
// A slot's state word decides every race: a sample exists once that word names
// its site, and belongs to whichever thread changes the word back. All else is
// prepared before, or cleared away after. So a thread that stops halfway leaves
// at worst a slot that is never used again, and a filter count that is too
// high.

#ifndef HEAPSIFT_PROFILER_TABLES_SAMPLE_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_SAMPLE_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/hash.h"
#include "profiler/format/version2.h"
#include "profiler/tables/address_filter.h"
#include "profiler/tables/records.h"
#include "profiler/tables/slot_pool.h"

namespace heapsift {

class SampleTable {
 public:
  using State = v2::SampleSlot::State;
  using Pool = SlotPool<v2::SampleSlot, v2::RecordType::kSampleBlock>;

  // A slot as it was when it was read. The methods that take one fail if the
  // slot has changed since.
  struct Seen {
    Weight weight() const {
      return v2::SlotWeight(size, objects, state.doublings);
    }
    bool IsAttachedAt(uintptr_t block) const {
      return address == block && state.site != 0 && state.detached == 0;
    }

    Handle slot;
    Pool::Place place;
    State state;
    uint64_t address;
    uint64_t size;
    uint64_t objects;
  };

  constexpr SampleTable() = default;

  void Initialize(Records& records, AddressFilter& filter, size_t budget);

  // A slot for the caller alone; 0 if the budget or the ledger has no more.
  [[gnu::always_inline]] Handle TakeSlot(Lane lane = 0) {
    const Handle slot =
        lane == 0 || !pool_.OnlyBorrows() ? pool_.TakeOwnFree() : 0;
    return slot != 0 ? slot : TakeAnySlot(lane);
  }
  size_t capacity() const { return pool_.block_count() * Pool::kSlotsPerBlock; }
  // `sample`'s state must have only its site, doublings and version. Returns
  // where it lies, which never moves.
  v2::SampleSlot& Fill(Handle handle, const v2::SampleSlot& sample);

  // Passes over detached samples, whose address may have been given out again.
  std::optional<Seen> Find(uintptr_t address) const;
  Seen Read(Handle slot) const;
  // Any slot, chosen by `random`. It may be free.
  std::optional<Seen> Pick(uint64_t random) const;

  // `state` must differ only in its doublings, or in being detached.
  bool TryChange(const Seen& seen, State state);
  // On success, `seen` is the sample that was removed.
  bool TryRemove(Seen& seen);

  size_t size() const { return pool_.CountTaken(); }

 private:
  friend class TablesValidator;

  // The high half of the product depends on every bit of an address.
  static uint64_t HashOf(uint64_t address) {
    const uint64_t product = address * kGoldenRatio;
    return product ^ product >> 32;
  }

  // How far the filter's newest level has been filled.
  struct alignas(kWordSize) Refill {
    uint32_t level;
    uint32_t next_block;
  };

  Handle TakeAnySlot(Lane lane);
  Handle AddBlock();
  Handle Search(uintptr_t address) const;
  void CountInChangingFilter(Handle slot, uintptr_t address,
                             AddressFilter::Level counted);
  void CountInLevel(Handle slot, AddressFilter::Level level);
  void RefillFilter(AddressFilter::Level level);

  Records* records_ = nullptr;
  AddressFilter* filter_ = nullptr;
  std::atomic<Refill> refill_{};
  Pool pool_;
};

// What each sample and its free go through is inline from here on.

[[gnu::always_inline]] inline v2::SampleSlot& SampleTable::Fill(
    Handle handle, const v2::SampleSlot& sample) {
  const Pool::Place place = pool_.At(handle);
  v2::SampleSlot& slot = *place.slot;
  HEAPSIFT_DCHECK(Load(slot.state).site == 0 && sample.state.site != 0);
  const AddressFilter::Level level = filter_->levels().newest;
  State state = sample.state;
  state.filter_level = level;
  Store(slot.address, sample.address);
  Store(slot.size, sample.size);
  Store(slot.objects, sample.objects);
  Store(slot.birth, sample.birth);
  Store(slot.age_at_birth, sample.age_at_birth);
  Store(slot.fine_birth, sample.fine_birth);
  Store(slot.home, sample.home);
  filter_->Count(level, sample.address);
  pool_.index().Insert(place.index_level(), HashOf(sample.address), handle);
  Atomic(slot.state).store(state);
  records_->Changed(*place.block, slot);
  // A refill that starts after this test will find the sample.
  if (!filter_->HasOnly(level)) [[unlikely]] {
    CountInChangingFilter(handle, sample.address, level);
  }
  return slot;
}

[[gnu::always_inline]] inline SampleTable::Seen SampleTable::Read(
    Handle handle) const {
  const Pool::Place place = pool_.At(handle);
  const v2::SampleSlot& slot = *place.slot;
  // The state first: if it is still the same later, so are the others.
  return {handle,           place,
          Load(slot.state), Load(slot.address),
          Load(slot.size),  Load(slot.objects)};
}

[[gnu::always_inline]] inline std::optional<SampleTable::Seen>
SampleTable::Find(uintptr_t address) const {
  Handle slot = pool_.index().Guess(HashOf(address));
  for (bool is_guess = true;; is_guess = false) {
    if (slot != 0) {
      const Seen seen = Read(slot);
      if (seen.IsAttachedAt(address)) return seen;
    }
    if (!is_guess) return std::nullopt;
    slot = Search(address);
  }
}

[[gnu::always_inline]] inline bool SampleTable::TryRemove(Seen& seen) {
  HEAPSIFT_DCHECK(seen.state.site != 0);
  v2::SampleSlot& slot = *seen.place.slot;
  if (State expected = seen.state;
      !Atomic(slot.state).compare_exchange_strong(expected, State{})) {
    return false;
  }
  records_->Changed(*seen.place.block, slot.state);
  // The version may have come round while this thread was held up.
  seen.address = Load(slot.address);
  seen.size = Load(slot.size);
  seen.objects = Load(slot.objects);
  pool_.index().Erase(seen.place.index_level(), HashOf(seen.address),
                      seen.slot);
  filter_->Uncount(seen.state.filter_level, seen.address);
  pool_.GiveBack(seen.slot, slot);
  return true;
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_SAMPLE_TABLE_H_
