#include "profiler/tables/sample_table.h"

#include <algorithm>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/hash.h"

namespace heapsift {

void SampleTable::Initialize(Records& records, AddressFilter& filter,
                             size_t budget) {
  records_ = &records;
  filter_ = &filter;
  pool_.Initialize(records, budget);
}

Handle SampleTable::TakeSlot() {
  const Handle slot = pool_.TakeFree();
  return slot != 0 ? slot : AddBlock();
}

[[gnu::noinline]] Handle SampleTable::AddBlock() {
  if (capacity() != 0 && records_->LedgerIsCramped()) return 0;
  const Handle slot = pool_.TakeFromNewBlock();
  if (slot != 0) filter_->GrowFor(capacity(), pool_.budget());
  return slot;
}

void SampleTable::Fill(Handle handle, const v2::SampleSlot& sample) {
  const Pool::Place place = pool_.At(handle);
  v2::SampleSlot& slot = place.slot;
  State state = Load(slot.state);
  HEAPSIFT_DCHECK(state.site == 0 && sample.state.site != 0);
  const AddressFilter::Level level = filter_->levels().newest;
  state = {.site = sample.state.site,
           .doublings = sample.state.doublings,
           .detached = 0,
           .filter_level = level,
           .version = sample.state.version};
  StoreWords(&slot, &sample, offsetof(v2::SampleSlot, state));
  Store(slot.age_at_birth, sample.age_at_birth);
  Store(slot.fine_birth, sample.fine_birth);
  filter_->Count(level, sample.address);
  pool_.index().Insert(place.index_level(), Mix(sample.address), handle);
  Atomic(slot.state).store(state);
  records_->Changed(place.block, slot);
  // A refill that starts after this test will find the sample.
  if (filter_->levels() != AddressFilter::Levels{level, level}) [[unlikely]] {
    CountInChangingFilter(handle, sample.address, level);
  }
}

[[gnu::noinline]] void SampleTable::CountInChangingFilter(
    Handle slot, uintptr_t address, AddressFilter::Level counted) {
  AddressFilter::Levels seen = {counted, counted};
  for (auto now = filter_->levels(); now != seen; now = filter_->levels()) {
    // Never taken back, since that level is about to be given up.
    if (now.active != now.newest) filter_->Count(now.active, address);
    CountInLevel(slot, now.newest);
    seen = now;
  }
  if (seen.active != seen.newest) RefillFilter(seen.newest);
}

void SampleTable::CountInLevel(Handle slot, AddressFilter::Level level) {
  for (Seen seen = Read(slot);
       seen.state.site != 0 && seen.state.filter_level < level;
       seen = Read(slot)) {
    State counted = seen.state;
    counted.filter_level = level;
    filter_->Count(level, seen.address);
    if (Atomic(pool_.At(slot).slot.state)
            .compare_exchange_strong(seen.state, counted)) {
      return;
    }
    filter_->Uncount(level, seen.address);
  }
}

// The cursor moves only after the work, so others redo what one leaves undone.
void SampleTable::RefillFilter(AddressFilter::Level level) {
  constexpr size_t kBlocksAtATime = 8;
  Refill refill = refill_.load();
  if (refill.level > level) return;
  const size_t count = pool_.block_count();
  const size_t first = refill.level == level ? refill.next_block : 0;
  const size_t stop = std::min(first + kBlocksAtATime, count);
  for (size_t number = first; number < stop; ++number) {
    const Handle slots = pool_.FirstSlotOfBlock(number);
    for (size_t i = 0; slots != 0 && i < Pool::kSlotsPerBlock; ++i) {
      CountInLevel(slots + i, level);
    }
  }
  refill_.compare_exchange_strong(refill, {level, static_cast<uint32_t>(stop)});
  if (stop == count) filter_->Activate(level);
}

SampleTable::Seen SampleTable::Read(Handle handle) const {
  const v2::SampleSlot& slot = SlotAt(handle);
  // The state first: if it is still the same later, so are the others.
  return {handle, Load(slot.state), Load(slot.address), Load(slot.size),
          Load(slot.objects)};
}

std::optional<SampleTable::Seen> SampleTable::Find(uintptr_t address) const {
  Seen seen{};
  const bool found = pool_.index().Find(Mix(address), [&](Handle slot) {
    seen = Read(slot);
    return seen.address == address && seen.state.site != 0 &&
           seen.state.detached == 0;
  });
  return found ? std::optional(seen) : std::nullopt;
}

std::optional<SampleTable::Seen> SampleTable::Pick(uint64_t random) const {
  const size_t count = pool_.block_count();
  const Handle slots =
      count != 0 ? pool_.FirstSlotOfBlock((random >> 32) % count) : 0;
  if (slots == 0) return std::nullopt;
  return Read(slots + static_cast<uint32_t>(random) % Pool::kSlotsPerBlock);
}

bool SampleTable::TryChange(const Seen& seen, State state) {
  const Pool::Place place = pool_.At(seen.slot);
  State& current = place.slot.state;
  State expected = seen.state;
  if (!Atomic(current).compare_exchange_strong(expected, state)) return false;
  // Readers do not care whether a sample is detached.
  if (state.site != seen.state.site ||
      state.doublings != seen.state.doublings) {
    records_->Changed(place.block, current);
  }
  return true;
}

bool SampleTable::TryRemove(Seen& seen) {
  HEAPSIFT_DCHECK(seen.state.site != 0);
  State free{};
  free.version = seen.state.version;
  if (!TryChange(seen, free)) return false;
  // The version may have come round while this thread was held up.
  const State state = seen.state;
  seen = Read(seen.slot);
  seen.state = state;
  pool_.index().Erase(pool_.At(seen.slot).index_level(), Mix(seen.address),
                      seen.slot);
  filter_->Uncount(seen.state.filter_level, seen.address);
  pool_.GiveBack(seen.slot);
  return true;
}

}  // namespace heapsift
