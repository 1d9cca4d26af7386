#include "unwind/walk/instruction_x86_64.h"

#include <algorithm>
#include <initializer_list>

namespace heapsift {
namespace {

bool In(int value, int first, int last) {
  return value >= first && value <= last;
}

bool OneOf(int value, std::initializer_list<int> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

// The eight arithmetic operations share one layout, in the first 64 opcodes.
bool IsArithmetic(int opcode, int first_form, int last_form) {
  return opcode < 0x40 && In(opcode % 8, first_form, last_form);
}

bool HasOperandByte(int opcode) {
  if (opcode > 0xff) {
    return !OneOf(opcode, {0x0f05, 0x0f0b, 0x0f31, 0x0f77, 0x0fa2}) &&
           !In(opcode, 0x0f80, 0x0f8f) && !In(opcode, 0x0fc8, 0x0fcf);
  }
  return IsArithmetic(opcode, 0, 3) || In(opcode, 0x80, 0x8f) ||
         In(opcode, 0xd0, 0xd3) || In(opcode, 0xd8, 0xdf) ||
         OneOf(opcode, {0x63, 0x69, 0x6b, 0xc0, 0xc1, 0xc6, 0xc7, 0xf6, 0xf7,
                        0xfe, 0xff});
}

// `operand_size` is 2, 4 or 8.
int ImmediateSize(int opcode, int extension, int operand_size) {
  const bool tests = extension < 2;
  if (IsArithmetic(opcode, 4, 4) || In(opcode, 0x70, 0x7f) ||
      In(opcode, 0xb0, 0xb7) || In(opcode, 0xe0, 0xe7) ||
      In(opcode, 0x0f70, 0x0f73) || In(opcode, 0x0fc4, 0x0fc6) ||
      (opcode == 0xf6 && tests) ||
      OneOf(opcode, {0x6a, 0x6b, 0x80, 0x83, 0xa8, 0xc0, 0xc1, 0xc6, 0xcd, 0xeb,
                     0x0f3a, 0x0fa4, 0x0fac, 0x0fba, 0x0fc2})) {
    return 1;
  }
  if (IsArithmetic(opcode, 5, 5) || (opcode == 0xf7 && tests) ||
      OneOf(opcode, {0x68, 0x69, 0x81, 0xa9, 0xc7})) {
    return std::min(operand_size, 4);
  }
  if (In(opcode, 0xb8, 0xbf)) return operand_size;
  if (In(opcode, 0xa0, 0xa3)) return 8;
  return OneOf(opcode, {0xe8, 0xe9}) || In(opcode, 0x0f80, 0x0f8f) ? 4 : 0;
}

class ByteReader {
 public:
  ByteReader(Memory& code, uint64_t address) : code_(code), at_(address) {}

  int Byte() {
    uint8_t byte = 0;
    ok_ = code_.Read(at_++, byte) && ok_;
    return byte;
  }
  int64_t Signed(int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; ++i)
      value |= static_cast<uint64_t>(Byte()) << 8 * i;
    const int unused_bits = (64 - 8 * size) % 64;
    return static_cast<int64_t>(value << unused_bits) >> unused_bits;
  }

  uint64_t at() const { return at_; }
  bool ok() const { return ok_; }

 private:
  Memory& code_;
  uint64_t at_;
  bool ok_ = true;
};

void ReadOperands(ByteReader& bytes, int rex, Instruction& out) {
  const int operands = bytes.Byte();
  const int mode = operands >> 6;
  out.extension = operands >> 3 & 7;
  out.reg = out.extension | (rex & 4) << 1;
  int low = operands & 7;
  if (mode == 3) {
    out.other_reg = low | (rex & 1) << 3;
    return;
  }
  bool indexed = false;
  if (low == Instruction::kRsp) {
    const int scaled = bytes.Byte();
    indexed = (scaled >> 3 & 7) != Instruction::kRsp || (rex & 2) != 0;
    low = scaled & 7;
  }
  const bool has_base = mode != 0 || low != Instruction::kRbp;
  if (has_base && !indexed) out.base = low | (rex & 1) << 3;
  out.displacement = bytes.Signed(mode == 2 || !has_base ? 4 : mode);
}

}  // namespace

std::optional<Instruction> DecodeInstruction(Memory& code, uint64_t address) {
  constexpr uint64_t kLongest = 15;
  ByteReader bytes(code, address);
  int operand_size = 4;
  int opcode = bytes.Byte();
  while (OneOf(opcode, {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0,
                        0xf2, 0xf3}) &&
         bytes.at() - address < kLongest) {
    if (opcode == 0x66) operand_size = 2;
    opcode = bytes.Byte();
  }
  const int rex = In(opcode, 0x40, 0x4f) ? opcode : 0;
  if (rex != 0) opcode = bytes.Byte();
  if ((rex & 8) != 0) operand_size = 8;
  if (opcode == 0x0f) opcode = 0x0f00 | bytes.Byte();
  if (OneOf(opcode, {0x0f38, 0x0f3a})) bytes.Byte();
  if (IsArithmetic(opcode, 6, 7) ||
      OneOf(opcode, {0x60, 0x61, 0x62, 0xc2, 0xc4, 0xc5, 0xc8, 0xca})) {
    return std::nullopt;
  }
  Instruction instruction = {.opcode = opcode};
  if (HasOperandByte(opcode)) ReadOperands(bytes, rex, instruction);
  if (In(opcode, 0x50, 0x5f)) instruction.reg = opcode % 8 | (rex & 1) << 3;
  instruction.immediate =
      bytes.Signed(ImmediateSize(opcode, instruction.extension, operand_size));
  instruction.end = bytes.at();
  if (!bytes.ok() || instruction.end - address > kLongest) return std::nullopt;
  return instruction;
}

}  // namespace heapsift
