// Slots of one kind, in blocks that never move or retire, and an index in which
// each slot may have one entry. All of it is lock-free.

#ifndef HEAPSIFT_PROFILER_TABLES_SLOT_POOL_H_
#define HEAPSIFT_PROFILER_TABLES_SLOT_POOL_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/permanent_memory.h"
#include "profiler/format/version2.h"
#include "profiler/tables/free_list.h"
#include "profiler/tables/hash_index.h"
#include "profiler/tables/lanes.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/records.h"

namespace heapsift {

// A free slot lends its `address` to a free list.
template <typename Slot, v2::RecordType kType>
class SlotPool {
 public:
  static constexpr size_t kSlotsPerBlock = 50;

  // A slot, and the block that it lies in.
  struct Place {
    // A block never retires, so its word for users holds this instead.
    HashIndex::Level index_level() const {
      return Load(block->users, std::memory_order_relaxed);
    }

    v2::Record* block;
    Slot* slot;
  };

  constexpr SlotPool() = default;

  void Initialize(Records& records, size_t budget) {
    records_ = &records;
    most_blocks_ = budget / (records.CostOf(sizeof(Block)) + sizeof(Ref));
    budget_.Add(budget - most_blocks_ * sizeof(Ref));
  }

  // Each gives a slot for the caller alone, or 0.
  [[gnu::always_inline]] Handle TakeOwnFree() {
    Shard& own = shards_[OwnShard::Number()];
    return TakeFrom(own, own);
  }
  Handle TakeFree() {
    const size_t own = OwnShard::Number();
    for (size_t i = 0; i < OwnShard::kCount; ++i) {
      if (const Handle slot = TakeFrom(shards_[own ^ i], shards_[own])) {
        return slot;
      }
    }
    return 0;
  }
  Handle TakeFromNewBlock();
  [[gnu::always_inline]] void GiveBack(Handle handle, Slot& slot) {
    Shard& shard = shards_[OwnShard::Number()];
    shard.taken.fetch_sub(1, std::memory_order_relaxed);
    shard.free.Push(handle, slot.address);
  }
  // Whether the calling thread's shard has yet to add a block.
  bool OnlyBorrows() const {
    return !shards_[OwnShard::Number()].has_block.load(
        std::memory_order_relaxed);
  }

  // It reads what every thread writes, so it is not for each sample.
  size_t CountTaken() const {
    int64_t taken = 0;
    for (const Shard& shard : shards_)
      taken += shard.taken.load(std::memory_order_relaxed);
    return std::max<int64_t>(taken, 0);
  }

  [[gnu::always_inline]] Place At(Handle slot) const {
    auto& block = records_->At<Block>(slot >> kSlotBits);
    return {&block.head.record, &block.slots[slot % (1 << kSlotBits)]};
  }

  size_t block_count() const { return block_count_.load(); }
  // The others follow it. 0 while that block is being added.
  Handle FirstSlotOfBlock(size_t number) const {
    return Handle{Load(directory_.load()[number])} << kSlotBits;
  }
  static Handle FirstSlotBeside(Handle slot) {
    return slot >> kSlotBits << kSlotBits;
  }
  Handle first_free(size_t shard) const { return shards_[shard].free.first(); }

  HashIndex& index() { return index_; }
  const HashIndex& index() const { return index_; }
  MemoryBudget& budget() { return budget_; }

 private:
  static constexpr int kSlotBits = 6;

  struct Block {
    v2::SlotBlockRecord head;
    Slot slots[kSlotsPerBlock];
  };

  struct alignas(64) Shard {
    FreeList free;
    // Less those given back, which other threads may have taken.
    std::atomic<int64_t> taken = 0;
    std::atomic<bool> has_block = false;
  };

  [[gnu::always_inline]] Handle TakeFrom(Shard& shard, Shard& own) {
    const Handle slot = shard.free.Pop(
        [this](Handle free) -> uint64_t& { return At(free).slot->address; });
    if (slot != 0) own.taken.fetch_add(1, std::memory_order_relaxed);
    return slot;
  }

  Ref* Directory() {
    Ref* directory = directory_.load();
    if (directory != nullptr) return directory;
    auto* fresh =
        static_cast<Ref*>(AllocatePermanent(most_blocks_ * sizeof(Ref)));
    return directory_.compare_exchange_strong(directory, fresh) ? fresh
                                                                : directory;
  }

  Records* records_ = nullptr;
  MemoryBudget budget_;
  // The blocks by number. An entry is 0 until its block is ready.
  std::atomic<Ref*> directory_ = nullptr;
  size_t most_blocks_ = 0;
  std::atomic<size_t> block_count_ = 0;
  HashIndex index_;
  Shard shards_[OwnShard::kCount];
};

template <typename Slot, v2::RecordType kType>
Handle SlotPool<Slot, kType>::TakeFromNewBlock() {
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
  const Handle first = Handle{ref} << kSlotBits;
  auto& block = records_->At<Block>(ref);
  Store(block.head.record.users, *level);
  Store(block.head.slot_count, kSlotsPerBlock);
  Store(block.head.stride, sizeof(Slot));
  for (size_t i = 1; i + 1 < kSlotsPerBlock; ++i) {
    Store(block.slots[i].address, first + i + 1);
  }
  records_->Publish(block.head.record, kType);
  const size_t number = block_count_.fetch_add(1);
  HEAPSIFT_DCHECK(number < most_blocks_);
  Atomic(directory[number]).store(ref);
  Shard& shard = shards_[OwnShard::Number()];
  shard.taken.fetch_add(1, std::memory_order_relaxed);
  shard.has_block.store(true, std::memory_order_relaxed);
  shard.free.Push(first + 1, block.slots[kSlotsPerBlock - 1].address);
  return first;
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_SLOT_POOL_H_
