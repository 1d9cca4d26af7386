#include "unwind/dwarf/cfi_interpreter.h"

#include <algorithm>

#include "unwind/dwarf/dwarf_reader.h"

namespace heapsift {
namespace {

// DW_CFA_*
enum Opcode : uint8_t {
  kNop = 0x00,
  kSetLoc = 0x01,
  kAdvanceLoc1 = 0x02,
  kAdvanceLoc2 = 0x03,
  kAdvanceLoc4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefCfa = 0x0c,
  kDefCfaRegister = 0x0d,
  kDefCfaOffset = 0x0e,
  kDefCfaExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSf = 0x11,
  kDefCfaSf = 0x12,
  kDefCfaOffsetSf = 0x13,
  kValOffset = 0x14,
  kValOffsetSf = 0x15,
  kValExpression = 0x16,
  kAarch64NegateRaStateWithPc = 0x2c,
  kAarch64NegateRaState = 0x2d,
  kGnuArgsSize = 0x2e,
  kGnuNegativeOffsetExtended = 0x2f,
  // These carry an operand in their low six bits.
  kAdvanceLoc = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

// A table has one column for the link register and the return address. Until it
// is saved, the caller's pc is in that register, whose old value the call
// destroyed.
[[maybe_unused]] void SeparateLinkRegister(uint64_t number, Row& row) {
  if (number >= kProgramCounter) return;
  ValueRule& pc = row.registers[kProgramCounter];
  if (pc.kind == ValueRule::kUnchanged) {
    pc = {.kind = ValueRule::kRegisterOffset,
          .base = static_cast<uint8_t>(number)};
  }
  row.registers[number] = {.kind = ValueRule::kUndefined};
}

}  // namespace

// One run through a list of instructions.
class CfiInterpreter::Program {
 public:
  Program(CfiInterpreter& state, Memory& tables, const FrameDescription& frame,
          AddressRange instructions)
      : state_(state),
        frame_(frame),
        reader_(tables, instructions),
        location_(frame.code.begin) {}

  bool RunTo(uint64_t address) {
    constexpr int kMostInstructions = 1 << 20;
    for (int i = 0; !reader_.at_end() && location_ <= address; ++i) {
      if (i == kMostInstructions) return false;
      Execute(reader_.Fixed<uint8_t>());
    }
    return reader_.ok();
  }

 private:
  void Execute(uint8_t opcode);
  void ExecuteCfaDefinition(uint8_t opcode);
  ValueRule ReadRegisterRule(uint8_t opcode, uint64_t number);

  // Numbers that we do not track all map to kRegisterCount.
  uint8_t Column(uint64_t number) const {
    return number == frame_.return_address_register
               ? kProgramCounter
               : std::min<uint64_t>(number, kRegisterCount);
  }
  void SetRule(uint64_t number, const ValueRule& rule) {
    if (Column(number) < kRegisterCount) {
      state_.row_.registers[Column(number)] = rule;
    }
  }
  ValueRule InitialRule(uint64_t number) const {
    return Column(number) < kRegisterCount
               ? state_.initial_.registers[Column(number)]
               : ValueRule{};
  }
  ValueRule Factored(ValueRule::Kind kind, uint64_t offset) const {
    return {.kind = kind, .operand = offset * frame_.data_alignment};
  }
  ValueRule ReadExpression(ValueRule::Kind kind) {
    const AddressRange block = reader_.Block();
    return {.kind = kind,
            .expression_size = static_cast<uint32_t>(block.end - block.begin),
            .operand = block.begin};
  }
  uint8_t ReadBaseRegister() {
    return std::min<uint64_t>(reader_.Uleb128(), kRegisterCount);
  }
  void Advance(uint64_t delta) { location_ += delta * frame_.code_alignment; }

  CfiInterpreter& state_;
  const FrameDescription& frame_;
  DwarfReader reader_;
  uint64_t location_;
  size_t remembered_count_ = 0;
};

void CfiInterpreter::Program::Execute(uint8_t opcode) {
  const uint8_t embedded = opcode & 0x3f;
  switch (opcode >= kAdvanceLoc ? opcode - embedded : opcode) {
    case kNop:
      return;
    case kAarch64NegateRaState:
    case kAarch64NegateRaStateWithPc:
      // Every return address is stripped, signed or not.
      if (!kHasLinkRegister) reader_.Fail();
      return;
    case kGnuArgsSize:
      reader_.Uleb128();
      return;
    case kAdvanceLoc:
      return Advance(embedded);
    case kAdvanceLoc1:
      return Advance(reader_.Fixed<uint8_t>());
    case kAdvanceLoc2:
      return Advance(reader_.Fixed<uint16_t>());
    case kAdvanceLoc4:
      return Advance(reader_.Fixed<uint32_t>());
    case kSetLoc:
      location_ =
          reader_.Pointer(frame_.pointer_encoding, 0, frame_.code.begin);
      return;
    case kOffset:
      return SetRule(embedded, ReadRegisterRule(kOffsetExtended, embedded));
    case kRestore:
      return SetRule(embedded, InitialRule(embedded));
    case kRememberState:
      if (remembered_count_ == kMostRemembered) return reader_.Fail();
      state_.remembered_[remembered_count_++] = state_.row_;
      return;
    case kRestoreState:
      if (remembered_count_ == 0) return reader_.Fail();
      state_.row_ = state_.remembered_[--remembered_count_];
      return;
    case kDefCfa:
    case kDefCfaSf:
    case kDefCfaRegister:
    case kDefCfaOffset:
    case kDefCfaOffsetSf:
    case kDefCfaExpression:
      return ExecuteCfaDefinition(opcode);
    default:
      const uint64_t number = reader_.Uleb128();
      return SetRule(number, ReadRegisterRule(opcode, number));
  }
}

void CfiInterpreter::Program::ExecuteCfaDefinition(uint8_t opcode) {
  Row& row = state_.row_;
  if (opcode == kDefCfaExpression) {
    row.cfa_expression = ReadExpression(ValueRule::kExpression);
    return;
  }
  if (opcode == kDefCfa || opcode == kDefCfaSf || opcode == kDefCfaRegister) {
    row.cfa_expression = {};
    row.cfa_register.kind = ValueRule::kRegisterOffset;
    row.cfa_register.base = ReadBaseRegister();
  }
  if (opcode == kDefCfa || opcode == kDefCfaOffset) {
    row.cfa_register.operand = reader_.Uleb128();
  } else if (opcode != kDefCfaRegister) {
    row.cfa_register.operand = reader_.Sleb128() * frame_.data_alignment;
  }
}

ValueRule CfiInterpreter::Program::ReadRegisterRule(uint8_t opcode,
                                                    uint64_t number) {
  switch (opcode) {
    case kOffsetExtended:
      return Factored(ValueRule::kAtCfaOffset, reader_.Uleb128());
    case kOffsetExtendedSf:
      return Factored(ValueRule::kAtCfaOffset, reader_.Sleb128());
    case kGnuNegativeOffsetExtended:
      return Factored(ValueRule::kAtCfaOffset, 0 - reader_.Uleb128());
    case kValOffset:
      return Factored(ValueRule::kCfaOffset, reader_.Uleb128());
    case kValOffsetSf:
      return Factored(ValueRule::kCfaOffset, reader_.Sleb128());
    case kRestoreExtended:
      return InitialRule(number);
    case kUndefined:
      return {.kind = ValueRule::kUndefined};
    case kSameValue:
      return {.kind = ValueRule::kUnchanged};
    case kRegister:
      return {.kind = ValueRule::kRegisterOffset, .base = ReadBaseRegister()};
    case kExpression:
      return ReadExpression(ValueRule::kAtExpression);
    case kValExpression:
      return ReadExpression(ValueRule::kExpression);
    default:
      reader_.Fail();
      return {};
  }
}

bool CfiInterpreter::Run(Memory& tables, const FrameDescription& frame,
                         uint64_t address) {
  initial_ = {};
  initial_.is_signal_frame = frame.is_signal_frame;
  row_ = initial_;
  if (!Program(*this, tables, frame, frame.initial_instructions)
           .RunTo(address)) {
    return false;
  }
  initial_ = row_;
  if (!Program(*this, tables, frame, frame.instructions).RunTo(address)) {
    return false;
  }
  if constexpr (kHasLinkRegister) {
    SeparateLinkRegister(frame.return_address_register, row_);
  }
  return row_.cfa().kind != ValueRule::kUnchanged;
}

}  // namespace heapsift
