#include "unwind/walk/walker.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "unwind/dwarf/row_step.h"
#include "unwind/walk/trampolines.h"

namespace heapsift {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);
// Otherwise any pointer into a higher mapping would pass for a frame.
constexpr uint64_t kLargestFrame = 8 << 20;

// With a link register, a frame record may lie anywhere in its frame, so a step
// by frame pointer gives only a `least` sp. If the caller has a record too,
// which its table puts `offset` above sp, then fp tells the real one.
uint64_t SpBelowRecord(uint64_t least, uint64_t fp, uint64_t offset) {
  const uint64_t sp = fp - offset;
  return sp >= least && sp - least <= kLargestFrame && sp % kWord == 0 ? sp
                                                                       : least;
}

// The same for a rule of offsets from sp.
uint64_t SpAfterGuess(Rule rule, uint64_t least, uint64_t fp) {
  return rule.fp_slot() == 2
             ? SpBelowRecord(least, fp, rule.record_end() - 2 * kWord)
             : least;
}

// Why a step by `rule` failed. All our own code has tables, so an address of
// ours without one is a stale word, as on a stack that a coroutine library has
// moved. Its frame is left out, and the one before it would get the blame.
StackEnd FailureOf(Rule rule) {
  return rule.is_guess() && !rule.hidden() ? StackEnd::kNoTable
                                           : StackEnd::kBadFrame;
}

// The three registers that compact rules need, and where the frames go.
template <bool kWithEnds>
struct Cursor {
  // Takes one step by offsets, unless the frame leaves the window.
  [[gnu::always_inline]] bool Step(Rule rule, bool from_fp, uint64_t cfa_offset,
                                   uint64_t record_end, uint64_t fp_slot,
                                   bool hidden) {
    // Signed, so that the sum cannot wrap either.
    if (from_fp && (static_cast<int64_t>(fp) < static_cast<int64_t>(sp) ||
                    fp % kWord != 0)) [[unlikely]] {
      return false;
    }
    uint64_t base = from_fp ? fp : sp;
    if (kHasLinkRegister && !from_fp && sp_may_be_low) [[unlikely]] {
      base = SpAfterGuess(rule, sp, fp);
    }
    const uint64_t cfa = base + cfa_offset;
    if (cfa > window_end) [[unlikely]] {
      return false;
    }
    if (!hidden) [[likely]] {
      *out++ = rule.FrameAt(pc - 1);
      if constexpr (kWithEnds) *ends++ = cfa;
    }
    pc = LoadWord(base + record_end - kWord) & pc_mask;
    const uint64_t saved_fp = LoadWord(base + record_end - fp_slot * kWord);
    fp = fp_slot == Rule::kFpUnchanged ? fp : saved_fp;
    sp = cfa;
    sp_may_be_low = kHasLinkRegister && from_fp && rule.is_guess();
    return true;
  }

  // Short copies of Step, for the two plain shapes.
  [[gnu::always_inline]] bool StepFromSp(Rule rule) {
    return Step(rule, false, rule.cfa_offset(), rule.record_end(),
                rule.fp_slot(), false);
  }
  [[gnu::always_inline]] bool StepByFrameRecord(Rule rule) {
    return Step(rule, true, 2 * kWord, 2 * kWord, 2, false);
  }

  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
  uint64_t window_end;
  Frame* out;
  uint64_t* ends;
  bool sp_may_be_low;
  uint64_t pc_mask = ReturnAddressMask();
};

}  // namespace

template <bool kWithEnds>
StackTrace Walker::WalkByRules(const Registers& start, absl::Span<Frame> frames,
                               uint64_t* ends) {
  // Not copied unless the first frame needs it: this path is as hot as the
  // loop.
  const Registers* at = &start;
  Progress progress = {frames.begin(), frames.end(), ends,
                       scratch_.predictions};
  Frame*& out = progress.out;
  if (scratch_.predictions_salt != code_.key_salt()) [[unlikely]] {
    scratch_.trail.Forget();
    scratch_.predictions_salt = code_.key_salt();
    for (Scratch::Prediction& prediction : scratch_.predictions) {
      prediction = {};
    }
  }
  Step step;
  for (size_t steps = 0; !step.ended; ++steps) {
    if (!track_all_registers_ && !at->pc_is_exact) {
      const Rule last = WalkCachedFrames<kWithEnds>(*at, progress);
      if (last.kind() == Rule::kOffsets) {
        at = &registers_;
        step = CheckReturnAddress(last, at->pc());
        if (kWithEnds && step.ended && !last.hidden()) progress.ends[-1] = 0;
        if (step.ended) break;
      }
    }
    const uint64_t address = at->address();
    if (!CanBeCode(address)) {
      step.end = StackEnd::kBadFrame;
      break;
    }
    if (out == frames.end() || steps > frames.size() + kMostHiddenFrames) {
      step.end = StackEnd::kTruncated;
      break;
    }
    const Rule rule = code_.RuleAt(address);
    if (!rule.hidden()) *out++ = rule.FrameAt(address);
    if (rule.unloadable()) progress.loaded = rule.module();
    if (at != &registers_) registers_ = *at;
    at = &registers_;
    step = StepOut(rule);
    if (kWithEnds && !rule.hidden()) {
      *progress.ends++ = step.ended ? 0 : registers_.sp();
    }
    // The outermost frame is never predicted.
    if (!kWithEnds && steps == 0 && progress.mispredictions == 1 &&
        rule.kind() == Rule::kOutermost && !rule.unloadable()) [[unlikely]] {
      LeaveTrail(start, progress,
                 {frames.data(), static_cast<size_t>(out - frames.data())});
    }
  }
  if (missed_register_ && !track_all_registers_) [[unlikely]] {
    track_all_registers_ = true;
    sp_may_be_low_ = false;
    return WalkByRules<kWithEnds>(start, frames, ends);
  }
  return {{frames.data(), static_cast<size_t>(out - frames.data())}, step.end};
}

template StackTrace Walker::WalkByRules<false>(const Registers&,
                                               absl::Span<Frame>, uint64_t*);
template StackTrace Walker::WalkByRules<true>(const Registers&,
                                              absl::Span<Frame>, uint64_t*);

// After one run of WalkCachedFrames, which has left its rules as predictions.
// None is of a module that can be unloaded, or the run would have ended there.
[[gnu::noinline]] void Walker::LeaveTrail(const Registers& start,
                                          const Progress& progress,
                                          absl::Span<const Frame> frames) {
  Trail::Recorder recorder(scratch_.trail, start, stack_.window());
  for (const auto* at = scratch_.predictions; at != progress.prediction; ++at) {
    recorder.Step(at->rule);
  }
  recorder.Finish(frames);
}

// The hot loop: StepByOffsets for as long as rules are cached and frames lie in
// the readable window. It stops before any frame that needs more. sp rises with
// each step, which bounds it. If it made a step, it sets registers_ and returns
// the last rule; otherwise a rule of another kind.
template <bool kWithEnds>
Rule Walker::WalkCachedFrames(const Registers& from, Progress& progress) {
  if (!stack_.window().Contains(from.sp(), 0)) return Rule(0);
  Cursor<kWithEnds> at = {from.pc(),
                          from.sp(),
                          from.fp(),
                          stack_.window().end,
                          progress.out,
                          progress.ends,
                          kHasLinkRegister && sp_may_be_low_};
  // A guessed frame at the process's entry is left to StepByOffsets.
  if (at.sp < process_entry_.end) {
    at.window_end =
        std::min(at.window_end, process_entry_.begin + 2 * kWord - 1);
  }
  const RuleCache::Set cache = code_.cache().SetFor(code_.key_salt());
  Scratch::Prediction* next = progress.prediction;
  if (next == std::end(scratch_.predictions)) next = scratch_.predictions;
  // One bound for both arrays.
  const Scratch::Prediction* const stop =
      next + std::min(progress.out_end - at.out,
                      std::end(scratch_.predictions) - next);

  while (next != stop) {
    Rule rule = next->rule;
    if (next->pc == at.pc) {
      // A run of predicted frames of one common shape gets a loop of its own,
      // with a single taken branch.
      const Scratch::Prediction* const first = next;
      while (next->rule.is_plain_from_sp() && at.StepFromSp(next->rule) &&
             ++next != stop && next->pc == at.pc) {
      }
      if (next != first) continue;
      while (next->rule.is_plain_frame_record() &&
             at.StepByFrameRecord(next->rule) && ++next != stop &&
             next->pc == at.pc) {
      }
      if (next != first) continue;
    } else {
      ++progress.mispredictions;
      if (!cache.Find(at.pc, rule)) break;
      *next = {at.pc, rule};
    }
    if (rule.is_plain_from_sp()) {
      if (!at.StepFromSp(rule)) break;
    } else if (rule.is_plain_frame_record()) {
      if (!at.StepByFrameRecord(rule)) break;
    } else if (rule.kind() != Rule::kOffsets ||
               (rule.unloadable() && rule.module() != progress.loaded))
        [[unlikely]] {
      *next = {};  // It may be stale.
      break;
    } else if (!at.Step(rule, rule.from_fp(), rule.cfa_offset(),
                        rule.record_end(), rule.fp_slot(), rule.hidden())) {
      break;
    }
    ++next;
  }
  progress.out = at.out;
  progress.ends = at.ends;
  progress.prediction = next;
  if (at.sp == from.sp()) return Rule(0);
  registers_.SetCaller(at.pc, at.sp, at.fp);
  if constexpr (kHasLinkRegister) sp_may_be_low_ = at.sp_may_be_low;
  return next[-1].rule;
}

Walker::Step Walker::CheckReturnAddress(Rule rule, uint64_t return_address) {
  if (CanBeCode(return_address - 1)) return {};
  if (rule.is_guess()) return {true, FailureOf(rule)};
  // A null return address is the ABI's other way to mark the outermost frame.
  return {true,
          return_address == 0 ? StackEnd::kComplete : StackEnd::kBadFrame};
}

Walker::Step Walker::StepOut(Rule rule) {
  if (rule.kind() == Rule::kInterpret ||
      (track_all_registers_ && rule.kind() == Rule::kOffsets &&
       !rule.is_guess())) {
    rule = code_.Interpret(rule.module(), registers_.address());
    if (rule.kind() == Rule::kInterpret ||
        (rule.kind() == Rule::kOffsets && !rule.is_guess())) {
      return StepByInterpretedRow(code_.row());
    }
  }
  if constexpr (kHasLinkRegister) {
    if (rule.is_guess() && IsAtSignalTrampoline()) {
      return StepByInterpretedRow(SignalTrampolineRow());
    }
  }
  if (rule.kind() == Rule::kOffsets) return StepByOffsets(rule);
  if (rule.table_is_missing()) return {true, StackEnd::kNoTable};
  return {true, rule.kind() == Rule::kOutermost ? StackEnd::kComplete
                                                : StackEnd::kBadTable};
}

Walker::Step Walker::StepByOffsets(Rule rule) {
  const Step failed = {true, FailureOf(rule)};
  const uint64_t sp = registers_.sp();
  uint64_t fp = registers_.fp();
  if (rule.is_guess()) {
    if (process_entry_.Contains(sp)) return {true, StackEnd::kComplete};
    // Go calls C on another stack, and ends a goroutine's chain with 0.
    if (rule.is_in_go() && fp == 0) return {true, StackEnd::kComplete};
    const bool is_near = fp >= sp && (fp - sp <= kLargestFrame ||
                                      stack_.window().Contains(sp, fp - sp));
    if (fp % kWord != 0 || !(is_near || rule.is_in_go())) return failed;
  }
  uint64_t base = rule.from_fp() ? fp : sp;
  if constexpr (kHasLinkRegister) {
    if (sp_may_be_low_ && !rule.from_fp()) base = SpAfterGuess(rule, sp, fp);
    sp_may_be_low_ = rule.is_guess();
  }
  const uint64_t cfa = base + rule.cfa_offset();
  const uint64_t record_end = base + rule.record_end();
  uint64_t return_address = 0;
  if ((rule.fp_slot() != Rule::kFpUnchanged &&
       !stack_.ReadWord(record_end - rule.fp_slot() * kWord, fp)) ||
      !stack_.ReadWord(record_end - kWord, return_address)) {
    return failed;
  }
  if (cfa == sp) return failed;
  return_address &= ReturnAddressMask();
  registers_.SetCaller(return_address, cfa, fp);
  return CheckReturnAddress(rule, return_address);
}

// For a trampoline that is in no module, as an emulator's is. The stack is
// asked first, since reading code costs a probe.
bool Walker::IsAtSignalTrampoline() {
  if constexpr (kHasLinkRegister) {
    return FindSignalFrame(stack_, registers_.sp(), registers_.fp()) &&
           IsSignalTrampoline(stack_, registers_.address());
  }
  return false;
}

// SpAfterGuess for a whole row.
void Walker::CorrectStackPointer(const Row& row) {
  if constexpr (kHasLinkRegister) {
    uint64_t& sp = registers_.value[kStackPointer];
    const ValueRule& fp = row.registers[kFramePointer];
    if (row.is_signal_frame) {
      sp = FindSignalFrame(stack_, sp, registers_.fp()).value_or(sp);
    } else if (row.cfa().kind == ValueRule::kRegisterOffset &&
               row.cfa().base == kStackPointer &&
               fp.kind == ValueRule::kAtCfaOffset) {
      sp = SpBelowRecord(sp, registers_.fp(), row.cfa().operand + fp.operand);
    }
  }
}

Walker::Step Walker::StepByInterpretedRow(const Row& row) {
  if (std::exchange(sp_may_be_low_, false)) CorrectStackPointer(row);
  const Evaluation::Status status =
      StepByRow(row, code_.tables(), stack_, registers_, next_);
  if (status == Evaluation::kMalformed) return {true, StackEnd::kBadTable};
  if (status == Evaluation::kUnknownRegister ||
      (status == Evaluation::kOk && !next_.Has(kFramePointer) &&
       !track_all_registers_)) {
    missed_register_ = true;
    return {true, StackEnd::kBadFrame};
  }
  if (status != Evaluation::kOk ||
      (next_.sp() == registers_.sp() && next_.pc() == registers_.pc())) {
    return {true, StackEnd::kBadFrame};
  }
  if (next_.pc() == 0 && !next_.pc_is_exact) return {true, StackEnd::kComplete};
  registers_ = next_;
  return {};
}

std::optional<AddressRange> Walker::FindOutermostStretch(
    const Registers& start) {
  constexpr int kMostFrames = 1 << 16;
  registers_ = start;
  AddressRange stretch = {start.sp(), start.sp()};
  for (int i = 0; i < kMostFrames && CanBeCode(registers_.address()); ++i) {
    const Step step = StepOut(code_.RuleAt(registers_.address()));
    if (missed_register_ && !track_all_registers_) {
      track_all_registers_ = true;
      sp_may_be_low_ = false;
      registers_ = start;
      stretch = {start.sp(), start.sp()};
      continue;
    }
    if (step.ended) {
      if (step.end != StackEnd::kComplete) break;
      return stretch;
    }
    if (registers_.pc_is_exact || registers_.sp() < stretch.end) {
      stretch.begin = registers_.sp();
    }
    stretch.end = registers_.sp();
  }
  return std::nullopt;
}

}  // namespace heapsift
