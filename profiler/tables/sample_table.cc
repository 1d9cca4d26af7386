#include "profiler/tables/sample_table.h"

#include <algorithm>

#include "base/atomic_words.h"
#include "base/hash.h"

namespace heapsift {

void SampleTable::Initialize(Records& records, AddressFilter& filter,
                             size_t budget) {
  records_ = &records;
  filter_ = &filter;
  pool_.Initialize(records, budget);
}

// A slot from another thread's block would share a cache line with its slots.
Handle SampleTable::TakeAnySlot(Lane lane) {
  Handle slot = lane != 0 && pool_.OnlyBorrows() ? AddBlock() : 0;
  if (slot == 0) slot = pool_.TakeFree();
  return slot != 0 ? slot : AddBlock();
}

[[gnu::noinline]] Handle SampleTable::AddBlock() {
  if (capacity() != 0 && records_->LedgerIsCramped()) return 0;
  const Handle slot = pool_.TakeFromNewBlock();
  if (slot != 0) filter_->GrowFor(capacity(), pool_.budget());
  return slot;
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
    if (Atomic(seen.place.slot->state)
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

Handle SampleTable::Search(uintptr_t address) const {
  Handle found = 0;
  pool_.index().Find(HashOf(address), [&](Handle slot) {
    if (Read(slot).IsAttachedAt(address)) found = slot;
    return found != 0;
  });
  return found;
}

std::optional<SampleTable::Seen> SampleTable::Pick(uint64_t random) const {
  const size_t count = pool_.block_count();
  const Handle slots =
      count != 0 ? pool_.FirstSlotOfBlock((random >> 32) % count) : 0;
  if (slots == 0) return std::nullopt;
  return Read(slots + static_cast<uint32_t>(random) % Pool::kSlotsPerBlock);
}

bool SampleTable::TryChange(const Seen& seen, State state) {
  State& current = seen.place.slot->state;
  State expected = seen.state;
  if (!Atomic(current).compare_exchange_strong(expected, state)) return false;
  // Readers do not care whether a sample is detached.
  if (state.doublings != seen.state.doublings) {
    records_->Changed(*seen.place.block, current);
  }
  return true;
}

}  // namespace heapsift
