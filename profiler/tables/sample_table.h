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

#include "profiler/format/version2.h"
#include "profiler/tables/address_filter.h"
#include "profiler/tables/records.h"
#include "profiler/tables/slot_pool.h"

namespace heapsift {

class SampleTable {
 public:
  using State = v2::SampleSlot::State;

  // A slot as it was when it was read. The methods that take one fail if the
  // slot has changed since.
  struct Seen {
    Weight weight() const {
      return v2::SlotWeight(size, objects, state.doublings);
    }

    Handle slot;
    State state;
    uint64_t address;
    uint64_t size;
    uint64_t objects;
  };

  constexpr SampleTable() = default;

  void Initialize(Records& records, AddressFilter& filter, size_t budget);

  // A slot for the caller alone; 0 if the budget or the ledger has no more.
  Handle TakeSlot();
  size_t capacity() const { return pool_.block_count() * Pool::kSlotsPerBlock; }
  // Of `sample`'s state, only the site and the doublings count.
  void Fill(Handle slot, const v2::SampleSlot& sample);

  // Only the writer needs it, so the ledger does not hear of it.
  void SetFineBirth(Handle slot, uint32_t fine_tick) {
    Store(pool_.At(slot).slot.fine_birth, fine_tick);
  }

  // Passes over detached samples, whose address may have been given out again.
  std::optional<Seen> Find(uintptr_t address) const;
  Seen Read(Handle slot) const;
  // It never moves.
  const v2::SampleSlot& SlotAt(Handle slot) const {
    return pool_.At(slot).slot;
  }
  // Any slot, chosen by `random`. It may be free.
  std::optional<Seen> Pick(uint64_t random) const;

  // `state` must differ only in its doublings, or in being detached.
  bool TryChange(const Seen& seen, State state);
  // On success, `seen` is the sample that was removed.
  bool TryRemove(Seen& seen);

  size_t size() const { return pool_.CountTaken(); }

 private:
  friend class TablesValidator;

  using Pool = SlotPool<v2::SampleSlot, v2::RecordType::kSampleBlock>;

  // How far the filter's newest level has been filled.
  struct alignas(kWordSize) Refill {
    uint32_t level;
    uint32_t next_block;
  };

  Handle AddBlock();
  void CountInChangingFilter(Handle slot, uintptr_t address,
                             AddressFilter::Level counted);
  void CountInLevel(Handle slot, AddressFilter::Level level);
  void RefillFilter(AddressFilter::Level level);

  Records* records_ = nullptr;
  AddressFilter* filter_ = nullptr;
  std::atomic<Refill> refill_{};
  Pool pool_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_SAMPLE_TABLE_H_
