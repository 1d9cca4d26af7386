// Walks a stack. All that it knows of the process is injected: memory through
// Memory, and code through CodeMap.

#ifndef HEAPSIFT_UNWIND_WALK_WALKER_H_
#define HEAPSIFT_UNWIND_WALK_WALKER_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/memory.h"
#include "unwind/registers.h"
#include "unwind/walk/rule.h"
#include "unwind/walk/rule_cache.h"
#include "unwind/walk/trail.h"

namespace heapsift {

// Where a walk gets its rules.
class CodeMap {
 public:
  virtual Rule RuleAt(uint64_t address) = 0;

  // RuleFromTables for an address in `module` that RuleAt has been asked about.
  virtual Rule Interpret(ModuleId module, uint64_t address) = 0;
  // What the last Interpret found, and the memory that holds its expressions.
  virtual const Row& row() = 0;
  virtual Memory& tables() = 0;

  // The walk may skip RuleAt for a cached rule that cannot be stale.
  const RuleCache& cache() const { return cache_; }
  uint64_t key_salt() const { return key_salt_; }

 protected:
  // `key_salt`, 0 or RuleCache::kSecondSet, separates maps that share a cache.
  CodeMap(const RuleCache& cache, uint64_t key_salt)
      : cache_(cache), key_salt_(key_salt) {}
  ~CodeMap() = default;

 private:
  const RuleCache& cache_;
  uint64_t key_salt_;
};

class Walker {
 public:
  static constexpr size_t kPredictions = Trail::kMostSteps;

  // Kept off the stack, of which a hook may use little.
  struct Scratch {
    Registers current;
    Registers next;
    // What the previous walk found at each depth. A cache lookup has to wait
    // for the return address, but a correct prediction lets the CPU run ahead.
    struct Prediction {
      uint64_t pc = 0;
      Rule rule{0};
    } predictions[kPredictions];
    uint64_t predictions_salt = 0;
    // Of the last walk that went wholly as predicted.
    Trail trail;
  };

  // A frame whose sp is in `process_entry` is outermost, table or not.
  Walker(CodeMap& code, Memory& stack, AddressRange process_entry,
         Scratch& scratch)
      : code_(code),
        stack_(stack),
        process_entry_(process_entry),
        scratch_(scratch),
        registers_(scratch.current),
        next_(scratch.next) {}

  // The frames begin with the one that `start` describes. They lie in `frames`
  // or in the scratch area, and are no more than fit in `frames`.
  [[gnu::always_inline]] StackTrace Walk(const Registers& start,
                                         absl::Span<Frame> frames) {
    const Trail& trail = scratch_.trail;
    if (scratch_.predictions_salt == code_.key_salt() &&
        trail.IsFollowedFrom(start, stack_.window()) &&
        trail.frames().size() <= frames.size()) {
      return {trail.frames(), StackEnd::kComplete};
    }
    return WalkByRules<false>(start, frames, nullptr);
  }

  // The same, but always into `frames`. Each frame's end on the stack goes to
  // `ends`, which must be as long; 0 if it is unknown.
  StackTrace WalkWithEnds(const Registers& start, absl::Span<Frame> frames,
                          absl::Span<uint64_t> ends) {
    return WalkByRules<true>(start, frames, ends.data());
  }

  // Walks to the outermost frame. Returns the stack pointers of the
  // last stretch of the walk that crossed no signal frame and only went up;
  // nothing if the walk ended anywhere else.
  std::optional<AddressRange> FindOutermostStretch(const Registers& start);

 private:
  struct Step {
    bool ended = false;
    StackEnd end = StackEnd::kComplete;
  };

  // Hidden frames use no room in the output, so they need a bound of their own.
  static constexpr size_t kMostHiddenFrames = 64;

  struct Progress {
    Frame* out;
    Frame* out_end;
    uint64_t* ends;  // Of the frame at `out`, if they are wanted.
    Scratch::Prediction* prediction;
    // A module that this walk has seen to be still loaded.
    ModuleId loaded = kNoModule;
    uint32_t mispredictions = 0;
  };

  template <bool kWithEnds>
  StackTrace WalkByRules(const Registers& start, absl::Span<Frame> frames,
                         uint64_t* ends);
  void LeaveTrail(const Registers& start, const Progress& progress,
                  absl::Span<const Frame> frames);
  template <bool kWithEnds>
  Rule WalkCachedFrames(const Registers& from, Progress& progress);
  static Step CheckReturnAddress(Rule rule, uint64_t return_address);
  Step StepOut(Rule rule);
  Step StepByOffsets(Rule rule);
  Step StepByInterpretedRow(const Row& row);
  void CorrectStackPointer(const Row& row);
  bool IsAtSignalTrampoline();

  CodeMap& code_;
  Memory& stack_;
  AddressRange process_entry_;
  Scratch& scratch_;
  Registers& registers_;
  Registers& next_;
  // Compact rules restore only sp, fp and pc. When a row wants another
  // register, the walk starts again and interprets every frame.
  bool track_all_registers_ = false;
  bool missed_register_ = false;
  // The last step was a guess, on a CPU with a link register.
  bool sp_may_be_low_ = false;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_WALKER_H_
