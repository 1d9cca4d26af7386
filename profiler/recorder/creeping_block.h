// A large block that realloc changes by a few bytes at a time, as a string that
// is appended to. Nearly every such call would be a sample.
//
// Once a few of them have been, the block stays a sample that stands for itself
// alone. That is unbiased, since a block that is no sample gets a fresh draw at
// each call, and so counts once on average too. Its size is rounded to a grid
// with a random offset, so only a call that crosses the grid, or moves the
// block, has anything to record.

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
    if (!(ReadLatest(block) && Spans(size) && AllowsRounding(size)) &&
        !LookUp(block, size)) {
      return false;
    }
    thread_sampler.Ignore(size);
    return true;
  }

  [[gnu::always_inline]] void Finish(const void* block, size_t size) const {
    if (!is_rounded_ || UntaggedAddress(block) != sample_.address ||
        !Spans(size)) [[unlikely]] {
      return RecordAnew(block, size);
    }
    if (--thread_.calls_until_count < 0) [[unlikely]] {
      CountCalls(size);
    }
  }

  // Whether `block` is the one that this thread has last seen to creep.
  [[gnu::always_inline]] bool ReadLatest(const void* block) {
    if (thread_.slot == 0) return false;
    sample_ = own_tables.samples().Read(thread_.slot);
    return is_rounded_ =
               sample_.address == UntaggedAddress(block) &&
               std::bit_cast<uint64_t>(sample_.state) == thread_.state;
  }

 private:
  static constexpr size_t kSmallestSize = 64 << 10;
  static constexpr size_t kGrid = 4 << 10;

  struct Thread {
    // A sample whose size is rounded, for as long as it has this state.
    Handle slot;
    uint64_t state;
    uint32_t small_steps;
    uint32_t counts;
    uint32_t mean_gap;
    int32_t calls_until_count;
  };

  // So few blocks are this large that all of them can be samples.
  static bool AllowsRounding(size_t size) {
    const uint64_t interval = own_tables.interval();
    return interval >= kGrid && size >= interval / 4;
  }
  static size_t Rounded(const void* block, size_t size);

  bool Spans(size_t size) const {
    return size + kGrid / 2 - sample_.size < kGrid;
  }
  bool LookUp(const void* block, size_t size);
  void RecordAnew(const void* block, size_t size) const;
  void CountCalls(size_t size) const;

  static inline constinit thread_local Thread thread_ = {};

  SampleTable::Seen sample_;
  bool is_rounded_ = false;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_CREEPING_BLOCK_H_
