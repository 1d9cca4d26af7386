// Takes apart as much of an instruction as it takes to follow the stack
// pointer.

#ifndef HEAPSIFT_UNWIND_WALK_INSTRUCTION_X86_64_H_
#define HEAPSIFT_UNWIND_WALK_INSTRUCTION_X86_64_H_

#include <cstdint>
#include <optional>

#include "unwind/memory.h"

namespace heapsift {

struct Instruction {
  // Registers, as instructions number them.
  static constexpr int kRsp = 4;
  static constexpr int kRbp = 5;
  static constexpr int kNone = -1;

  // 0x0fNN after the escape byte.
  int opcode = 0;
  // The three bits that name an operation, where they do not name `reg`.
  int extension = 0;
  int reg = kNone;
  // The other operand, if it is a register.
  int other_reg = kNone;
  // Or, if it is memory at just a register and a displacement.
  int base = kNone;
  int64_t displacement = 0;
  int64_t immediate = 0;
  uint64_t end = 0;
};

// Nothing for what is unreadable or invalid, or has a VEX prefix.
std::optional<Instruction> DecodeInstruction(Memory& code, uint64_t address);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_INSTRUCTION_X86_64_H_
