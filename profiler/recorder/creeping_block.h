// A large block that realloc changes by a few bytes at a time, as a string that
// is appended to. A great many such calls would be samples.
//
// Once a few of them have been, the block stays a sample that stands for itself
// alone. That is unbiased, since a block that is no sample gets a fresh draw at
// each call, and so counts once on average too. Its size is rounded to a grid
// with a random offset, so only a call that crosses the grid, or moves the
// block, must be recorded. The others are sampled, for the alloc_* totals.

#ifndef HEAPSIFT_PROFILER_RECORDER_CREEPING_BLOCK_H_
#define HEAPSIFT_PROFILER_RECORDER_CREEPING_BLOCK_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "profiler/recorder/recorder.h"

namespace heapsift {

// One call of realloc.
class CreepingBlock {
 public:
  // Follows CountdownExpires. If it returns true, that charge is taken back;
  // call the allocator, and then Finish unless that failed.
  [[gnu::always_inline]] bool Begin(const void* block, size_t size) {
    if (size < kSmallestSize || !MayBeSampled(block)) return false;
    const v2::SampleSlot* slot = LatestSlot(block);
    if (slot == nullptr || !AllowsRounding(size)) [[unlikely]] {
      slot = LookUp(block, size);
      if (slot == nullptr) return false;
    }
    address_ = UntaggedAddress(block);
    state_ = Load(slot->state);
    // The latest is rounded, so other sizes may round the same.
    changes_nothing_ = slot == thread_.slot &&
                       size + kGrid / 2 - Load(slot->size) < kGrid &&
                       Load(slot->birth).generation == own_tables.generation();
    // The cap may have thinned it out meanwhile.
    if (state_.site == 0 || Load(slot->address) != address_) return false;
    thread_sampler.Ignore(size);
    return true;
  }

  [[gnu::always_inline]] void Finish(const void* block, size_t size) const {
    if (!changes_nothing_ || UntaggedAddress(block) != address_) [[unlikely]] {
      RecordAnew(address_, state_, block, size, 1);
    } else if (--thread_.calls_to_pass < 0) [[unlikely]] {
      RecordAnew(address_, state_, block, size, DrawNextCall());
    }
  }

  // Null unless `block` is the one that this thread has last seen to creep.
  [[gnu::always_inline]] static const v2::SampleSlot* LatestSlot(
      const void* block) {
    const v2::SampleSlot* slot = thread_.slot;
    return slot != nullptr &&
                   std::bit_cast<uint64_t>(Load(slot->state)) ==
                       thread_.state &&
                   Load(slot->address) == UntaggedAddress(block)
               ? slot
               : nullptr;
  }

 private:
  static constexpr size_t kSmallestSize = 16 << 10;
  static constexpr size_t kGrid = v2::SampleSlot::kGridOfSizes;

  struct Thread {
    // A sample whose size is rounded, for as long as it has this state.
    const v2::SampleSlot* slot;
    uint64_t state;
    uint32_t small_steps;
    // Of the calls that change nothing.
    uint32_t calls_picked;
    int32_t calls_to_pass;
  };

  // So few blocks are this large that all of them can be samples.
  static bool AllowsRounding(size_t size) {
    const uint64_t interval = own_tables.interval();
    return interval >= kGrid && size >= interval / 32;
  }
  static size_t Rounded(const void* block, size_t size);

  // Null unless the block creeps.
  static const v2::SampleSlot* LookUp(const void* block, size_t size);
  // Returns how many calls the present one stands for.
  static uint32_t DrawNextCall();
  static void RecordAnew(uintptr_t old_address, SampleTable::State old_state,
                         const void* block, size_t size, uint32_t calls);

  static inline constinit thread_local Thread thread_ = {};

  uintptr_t address_ = 0;
  SampleTable::State state_ = {};
  bool changes_nothing_ = false;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_CREEPING_BLOCK_H_
