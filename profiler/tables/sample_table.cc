#include "profiler/tables/sample_table.h"

#include <algorithm>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/hash.h"
#include "base/permanent_memory.h"

namespace heapsift {

void SampleTable::Initialize(Records& records, AddressFilter& filter,
                             size_t budget) {
  records_ = &records;
  filter_ = &filter;
  most_blocks_ = budget / (records.CostOf(sizeof(Block)) + sizeof(Ref));
  budget_.Add(budget - most_blocks_ * sizeof(Ref));
}

Handle SampleTable::TakeSlot() {
  const Handle slot = free_slots_.Pop(
      [this](Handle free) -> uint64_t& { return At(free).address; });
  return slot != 0 ? slot : AddBlock();
}

Ref* SampleTable::Directory() {
  Ref* directory = directory_.load();
  if (directory != nullptr) return directory;
  auto* fresh =
      static_cast<Ref*>(AllocatePermanent(most_blocks_ * sizeof(Ref)));
  return directory_.compare_exchange_strong(directory, fresh) ? fresh
                                                              : directory;
}

Ref SampleTable::BlockNumbered(size_t number) const {
  return Load(directory_.load()[number]);
}

// Returns its first slot, and frees the others.
[[gnu::noinline]] Handle SampleTable::AddBlock() {
  const size_t cost = records_->CostOf(sizeof(Block));
  Ref* const directory = Directory();
  if (directory == nullptr || !budget_.Spend(cost)) return 0;
  const std::optional<HashIndex::Level> level =
      index_.Enrol(kSlotsPerBlock, cost / kSlotsPerBlock, budget_);
  const Ref ref = level ? records_->Reserve(sizeof(Block)) : 0;
  if (ref == 0) {
    budget_.Add(cost);
    return 0;
  }
  auto& block = records_->At<Block>(ref);
  Store(block.head.record.users, *level);
  Store(block.head.slot_count, kSlotsPerBlock);
  Store(block.head.stride, sizeof(v2::SampleSlot));
  for (size_t i = 1; i + 1 < kSlotsPerBlock; ++i) {
    Store(block.slots[i].address, SlotHandle(ref, i + 1));
  }
  records_->Publish(block.head.record, v2::RecordType::kSampleBlock);
  const size_t number = block_count_.fetch_add(1);
  HEAPSIFT_DCHECK(number < most_blocks_);
  Atomic(directory[number]).store(ref);
  free_slots_.Push(SlotHandle(ref, 1), block.slots[kSlotsPerBlock - 1].address);
  filter_->GrowFor((number + 1) * kSlotsPerBlock, budget_);
  return SlotHandle(ref, 0);
}

void SampleTable::Fill(Handle handle, const v2::SampleSlot& sample) {
  Block& block = BlockOf(handle);
  v2::SampleSlot& slot = SlotIn(block, handle);
  State state = Load(slot.state);
  HEAPSIFT_DCHECK(state.site == 0 && sample.state.site != 0);
  const AddressFilter::Level level = filter_->levels().newest;
  state = {.site = sample.state.site,
           .doublings = sample.state.doublings,
           .detached = 0,
           .filter_level = level,
           .version = state.version + 1U};
  StoreWords(&slot, &sample, offsetof(v2::SampleSlot, state));
  filter_->Count(level, sample.address);
  index_.Insert(IndexLevel(block), Mix(sample.address), handle);
  size_.fetch_add(1, std::memory_order_relaxed);
  Atomic(slot.state).store(state);
  records_->Changed(block.head.record, slot);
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
    if (Atomic(At(slot).state).compare_exchange_strong(seen.state, counted)) {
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
  const size_t count = block_count_.load();
  const size_t first = refill.level == level ? refill.next_block : 0;
  const size_t stop = std::min(first + kBlocksAtATime, count);
  for (size_t number = first; number < stop; ++number) {
    const Ref block = BlockNumbered(number);
    for (size_t i = 0; block != 0 && i < kSlotsPerBlock; ++i) {
      CountInLevel(SlotHandle(block, i), level);
    }
  }
  refill_.compare_exchange_strong(refill, {level, static_cast<uint32_t>(stop)});
  if (stop == count) filter_->Activate(level);
}

SampleTable::Seen SampleTable::Read(Handle handle) const {
  const v2::SampleSlot& slot = At(handle);
  // The state first: if it is still the same later, so are the others.
  return {handle, Load(slot.state), Load(slot.address), Load(slot.size),
          Load(slot.objects)};
}

std::optional<SampleTable::Seen> SampleTable::Find(uintptr_t address) const {
  Seen seen{};
  const bool found = index_.Find(Mix(address), [&](Handle slot) {
    seen = Read(slot);
    return seen.address == address && seen.state.site != 0 &&
           seen.state.detached == 0;
  });
  return found ? std::optional(seen) : std::nullopt;
}

std::optional<SampleTable::Seen> SampleTable::Pick(uint64_t random) const {
  const size_t count = block_count_.load();
  const Ref block = count != 0 ? BlockNumbered((random >> 32) % count) : 0;
  if (block == 0) return std::nullopt;
  return Read(
      SlotHandle(block, static_cast<uint32_t>(random) % kSlotsPerBlock));
}

bool SampleTable::TryChange(const Seen& seen, State state) {
  Block& block = BlockOf(seen.slot);
  State& current = SlotIn(block, seen.slot).state;
  State expected = seen.state;
  if (!Atomic(current).compare_exchange_strong(expected, state)) return false;
  // Readers do not care whether a sample is detached.
  if (state.site != seen.state.site ||
      state.doublings != seen.state.doublings) {
    records_->Changed(block.head.record, current);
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
  Block& block = BlockOf(seen.slot);
  index_.Erase(IndexLevel(block), Mix(seen.address), seen.slot);
  filter_->Uncount(seen.state.filter_level, seen.address);
  size_.fetch_sub(1, std::memory_order_relaxed);
  free_slots_.Push(seen.slot, SlotIn(block, seen.slot).address);
  return true;
}

}  // namespace heapsift
