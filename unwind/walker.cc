#include "unwind/walker.h"

#include <algorithm>
#include <iterator>

#include "unwind/eh_frame.h"
#include "unwind/row_step.h"

namespace heapsift {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);

}  // namespace

Rule RuleFromTables(Memory& tables, uint64_t eh_frame_hdr, uint64_t address,
                    CfiInterpreter& interpreter) {
  if (eh_frame_hdr == 0) return Rule::FramePointerGuess();
  FrameDescription frame;
  TableLookup found =
      FindFrameDescription(tables, eh_frame_hdr, address, frame);
  if (found == TableLookup::kNotCovered) {
    // No call returns to a function's first byte. makecontext plants such an
    // address under a fiber's first frame.
    found = FindFrameDescription(tables, eh_frame_hdr, address + 1, frame);
    if (found != TableLookup::kFound) return Rule::FramePointerGuess();
    if (!frame.is_signal_frame) return Rule::OfKind(Rule::kOutermost);
    ++address;
  }
  if (found != TableLookup::kFound ||
      !interpreter.Run(tables, frame, address)) {
    return Rule::OfKind(Rule::kBadTable);
  }
  return Rule::FromRow(interpreter.row());
}

StackTrace Walker::Walk(const Registers& start, absl::Span<Frame> frames) {
  // Hidden frames use no room in `frames`, so they need a bound of their own.
  constexpr size_t kMostHiddenFrames = 64;
  // Not copied unless the first frame needs it: this path is as hot as the
  // loop.
  const Registers* at = &start;
  Progress progress = {frames.begin(), frames.end(), scratch_.predictions};
  Frame*& out = progress.out;
  if (scratch_.predictions_salt != code_.key_salt()) [[unlikely]] {
    scratch_.predictions_salt = code_.key_salt();
    for (Scratch::Prediction& prediction : scratch_.predictions)
      prediction = {};
  }
  Step step;
  for (size_t steps = 0; !step.ended; ++steps) {
    if (!track_all_registers_ && !at->pc_is_exact) {
      const Rule last = WalkCachedFrames(*at, progress);
      if (last.kind() == Rule::kOffsets) {
        at = &registers_;
        step = CheckReturnAddress(last, at->pc());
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
  }
  if (missed_register_ && !track_all_registers_) [[unlikely]] {
    track_all_registers_ = true;
    return Walk(start, frames);
  }
  return {{frames.data(), static_cast<size_t>(out - frames.data())}, step.end};
}

// The hot loop: StepByOffsets for as long as rules are cached and frames lie in
// the readable window. It stops before any frame that needs more. sp rises with
// each step, which bounds it. If it made a step, it sets registers_ and returns
// the last rule; otherwise a rule of another kind.
[[gnu::always_inline]] inline Rule Walker::WalkCachedFrames(
    const Registers& from, Progress& progress) {
  Rule last(0);
  uint64_t sp = from.sp();
  if (!stack_.window().Contains(sp, 0)) return last;
  const uint64_t window_end = stack_.window().end;
  const RuleCache::Set cache = code_.cache().SetFor(code_.key_salt());
  uint64_t pc = from.pc();
  uint64_t fp = from.fp();
  Frame* out = progress.out;
  Scratch::Prediction* prediction = progress.prediction;
  if (prediction == std::end(scratch_.predictions))
    prediction = scratch_.predictions;
  // One bound for both arrays.
  const Scratch::Prediction* const stop =
      prediction + std::min(progress.out_end - out,
                            std::end(scratch_.predictions) - prediction);

  for (; prediction != stop; ++prediction) {
    Rule rule = prediction->rule;
    if (prediction->pc != pc) {
      if (!cache.Find(pc, rule)) break;
      *prediction = {pc, rule};
    }
    uint64_t cfa = sp + rule.cfa_offset();
    Frame* next = out + 1;
    if (!rule.is_plain_from_sp()) {
      if (!rule.is_plain_from_fp()) [[unlikely]] {
        if (rule.kind() != Rule::kOffsets ||
            (rule.unloadable() && rule.module() != progress.loaded)) {
          *prediction = {};  // It may be stale.
          break;
        }
        if (rule.hidden()) next = out;
      }
      if (rule.from_fp()) {
        if (fp < sp || fp > window_end || fp % kWord != 0) break;
        cfa = fp + rule.cfa_offset();
      }
    }
    if (cfa > window_end) break;
    *out = rule.FrameAt(pc - 1);
    out = next;
    pc = LoadWord(cfa - kWord);
    const uint64_t saved_fp = LoadWord(cfa - rule.fp_slot() * kWord);
    fp = rule.fp_slot() == Rule::kFpUnchanged ? fp : saved_fp;
    sp = cfa;
    last = rule;
  }
  progress.out = out;
  progress.prediction = prediction;
  if (last.kind() == Rule::kOffsets) registers_.SetCaller(pc, sp, fp);
  return last;
}

Walker::Step Walker::CheckReturnAddress(Rule rule, uint64_t return_address) {
  if (CanBeCode(return_address - 1)) return {};
  if (rule.is_guess()) return {true, StackEnd::kNoTable};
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
      return StepByInterpretedRow();
    }
  }
  if (rule.kind() == Rule::kOffsets) return StepByOffsets(rule);
  return {true, rule.kind() == Rule::kOutermost ? StackEnd::kComplete
                                                : StackEnd::kBadTable};
}

Walker::Step Walker::StepByOffsets(Rule rule) {
  const Step failed = {
      true, rule.is_guess() ? StackEnd::kNoTable : StackEnd::kBadFrame};
  const uint64_t sp = registers_.sp();
  uint64_t fp = registers_.fp();
  if (rule.is_guess()) {
    if (process_entry_.Contains(sp)) return {true, StackEnd::kComplete};
    // Otherwise any pointer into a higher mapping would pass for a frame.
    constexpr uint64_t kLargestFrame = 8 << 20;
    if (fp < sp || fp - sp > kLargestFrame || fp % kWord != 0) return failed;
  }
  const uint64_t cfa = (rule.from_fp() ? fp : sp) + rule.cfa_offset();
  uint64_t return_address = 0;
  if ((rule.fp_slot() != Rule::kFpUnchanged &&
       !stack_.ReadWord(cfa - rule.fp_slot() * kWord, fp)) ||
      !stack_.ReadWord(cfa - kWord, return_address)) {
    return failed;
  }
  if (cfa == sp) return failed;
  registers_.SetCaller(return_address, cfa, fp);
  return CheckReturnAddress(rule, return_address);
}

Walker::Step Walker::StepByInterpretedRow() {
  const Evaluation::Status status =
      StepByRow(code_.row(), code_.tables(), stack_, registers_, next_);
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
