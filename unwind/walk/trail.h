// The words of a stack on which one complete walk depended.
//
// Samples are frequent only in a tight loop, and that has the same stack each
// time. A walk is a function of its first registers and of the words that it
// reads. If those are unchanged, so is its result, and to compare them takes a
// fraction of the work of following rules.

#ifndef HEAPSIFT_UNWIND_WALK_TRAIL_H_
#define HEAPSIFT_UNWIND_WALK_TRAIL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "unwind/memory.h"
#include "unwind/registers.h"
#include "unwind/walk/rule.h"

namespace heapsift {

class Trail {
 public:
  static constexpr size_t kMostSteps = 136;

  // Replaces the trail with that of a walk that has just succeeded.
  class Recorder {
   public:
    Recorder(Trail& trail, const Registers& start, AddressRange readable);

    // For each of its steps, by a rule that can never go stale.
    void Step(Rule rule);
    void Finish(absl::Span<const Frame> frames);

   private:
    uint64_t Read(uint64_t address);

    Trail& trail_;
    AddressRange readable_;
    uint64_t sp_;
    uint64_t fp_;
    // Where `fp_` was saved; 0 while it is still the first frame's. Most code
    // uses that register for data, so it counts only if a step goes by it.
    uint64_t fp_address_ = 0;
    size_t word_count_ = 0;
    bool is_usable_ = true;
  };

  // Whether a walk from `start` would give frames(). It reads only `readable`.
  bool IsFollowedFrom(const Registers& start, AddressRange readable) const {
    if (start.sp() != sp_ || start.pc() != pc_ || start.pc_is_exact ||
        (needs_fp_ && start.fp() != fp_) || word_count_ == 0 ||
        words_within_.begin < readable.begin ||
        words_within_.end > readable.end) {
      return false;
    }
    const Word* const end = words_ + word_count_;
#pragma GCC unroll 4
    for (const Word* word = words_; word != end; ++word) {
      if (LoadWord(word->address) != word->value) return false;
    }
    return true;
  }
  absl::Span<const Frame> frames() const { return {frames_, depth_}; }

  void Forget() {
    word_count_ = 0;
    // For a signal handler that jumps out of a recording.
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

 private:
  static constexpr size_t kMostWords = 2 * kMostSteps;

  struct Word {
    uint64_t address;
    uint64_t value;
  };

  size_t word_count_ = 0;
  size_t depth_ = 0;
  AddressRange words_within_;
  uint64_t sp_ = 0;
  uint64_t pc_ = 0;
  uint64_t fp_ = 0;
  bool needs_fp_ = false;
  // Left uninitialised, so that a process with no such loop never touches them.
  Word words_[kMostWords];
  Frame frames_[kMostSteps + 1];
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_TRAIL_H_
