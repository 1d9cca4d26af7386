#include "unwind/rule.h"

namespace heapsift {

Rule Rule::FromRow(const Row& row) {
  constexpr uint64_t kWord = sizeof(uint64_t);
  const ValueRule& cfa = row.cfa();
  const ValueRule& pc = row.registers[kProgramCounter];
  const ValueRule& fp = row.registers[kFramePointer];
  if (pc.kind == ValueRule::kUndefined) return OfKind(kOutermost);
  if (row.is_signal_frame || cfa.kind != ValueRule::kRegisterOffset ||
      (cfa.base != kStackPointer && cfa.base != kFramePointer) ||
      cfa.operand < kWord || cfa.operand > UINT32_MAX ||
      pc.kind != ValueRule::kAtCfaOffset || pc.operand != 0 - kWord ||
      row.registers[kStackPointer].kind != ValueRule::kUnchanged) {
    return OfKind(kInterpret);
  }
  uint64_t fp_slot = kFpUnchanged;
  if (fp.kind != ValueRule::kUnchanged) {
    const uint64_t depth = 0 - fp.operand;
    fp_slot = depth / kWord;
    if (fp.kind != ValueRule::kAtCfaOffset || depth % kWord != 0 ||
        depth > cfa.operand || fp_slot <= kFpUnchanged || fp_slot > UINT8_MAX) {
      return OfKind(kInterpret);
    }
  }
  return Offsets(cfa.base == kFramePointer, cfa.operand, fp_slot);
}

}  // namespace heapsift
