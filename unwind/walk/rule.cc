#include "unwind/walk/rule.h"

#include "unwind/dwarf/eh_frame.h"
#include "unwind/registers.h"
#include "unwind/walk/trampolines.h"

namespace heapsift {

Rule Rule::FromRow(const Row& row) {
  const ValueRule& cfa = row.cfa();
  const ValueRule& pc = row.registers[kProgramCounter];
  const ValueRule& fp = row.registers[kFramePointer];
  if (pc.kind == ValueRule::kUndefined) return OfKind(kOutermost);
  if (row.is_signal_frame || cfa.kind != ValueRule::kRegisterOffset ||
      (cfa.base != kStackPointer && cfa.base != kFramePointer) ||
      cfa.operand < kWord || cfa.operand > kLargestOffset ||
      pc.kind != ValueRule::kAtCfaOffset ||
      row.registers[kStackPointer].kind != ValueRule::kUnchanged) {
    return OfKind(kInterpret);
  }
  // What the frame holds above the return address.
  const uint64_t above = 0 - kWord - pc.operand;
  if (kHasLinkRegister
          ? above > cfa.operand - kWord || (above | cfa.operand) % kWord != 0
          : above != 0) {
    return OfKind(kInterpret);
  }
  const uint64_t record_end = cfa.operand - above;
  uint64_t fp_slot = kFpUnchanged;
  if (fp.kind != ValueRule::kUnchanged) {
    const uint64_t depth = 0 - fp.operand - above;
    fp_slot = depth / kWord;
    if (fp.kind != ValueRule::kAtCfaOffset || depth % kWord != 0 ||
        depth > record_end || fp_slot <= kFpUnchanged || fp_slot > UINT8_MAX) {
      return OfKind(kInterpret);
    }
  }
  return Offsets(cfa.base == kFramePointer, cfa.operand, record_end, fp_slot);
}

Rule RuleFromTables(Memory& tables, uint64_t eh_frame_hdr, uint64_t address,
                    CfiInterpreter& interpreter) {
  if constexpr (kHasLinkRegister) {
    // Before the tables, since some kernels' vDSO has a wrong one.
    if (IsSignalTrampoline(tables, address)) {
      interpreter.mutable_row() = SignalTrampolineRow();
      return Rule::OfKind(Rule::kInterpret);
    }
  }
  if (eh_frame_hdr == 0) return Rule::FramePointerGuess();
  FrameDescription frame;
  TableLookup found =
      FindFrameDescription(tables, eh_frame_hdr, address, frame);
  if (found == TableLookup::kNotCovered) {
    if constexpr (kHasLinkRegister) {
      if (DescribePltEntry(tables, address, interpreter.mutable_row())) {
        return Rule::OfKind(Rule::kInterpret);
      }
    }
    // makecontext plants the address of a function's first byte under a fiber's
    // first frame. Only a call that never returns could leave the same.
    found = FindFrameDescription(tables, eh_frame_hdr, address + 1, frame);
    if (found != TableLookup::kFound) return Rule::FramePointerGuess();
    if (!frame.is_signal_frame) {
      uint8_t code[6];
      return tables.Read(address + 1 - sizeof code, code) && EndsInCall(code)
                 ? Rule::FramePointerGuess()
                 : Rule::OfKind(Rule::kOutermost);
    }
    ++address;
  }
  if (found != TableLookup::kFound ||
      !interpreter.Run(tables, frame, address)) {
    return Rule::OfKind(Rule::kBadTable);
  }
  return Rule::FromRow(interpreter.row());
}

}  // namespace heapsift
