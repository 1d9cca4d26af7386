// Runs DWARF call frame instructions (DWARF 5, section 6.4).

#ifndef HEAPSIFT_UNWIND_DWARF_CFI_INTERPRETER_H_
#define HEAPSIFT_UNWIND_DWARF_CFI_INTERPRETER_H_

#include <cstddef>
#include <cstdint>

#include "unwind/dwarf/eh_frame.h"
#include "unwind/memory.h"
#include "unwind/registers.h"

namespace heapsift {

// How to recover one value of the caller. The CFA is the caller's stack
// pointer.
struct ValueRule {
  enum Kind : uint8_t {
    kUnchanged,
    kUndefined,
    kAtCfaOffset,     // *(CFA + operand)
    kCfaOffset,       // CFA + operand
    kRegisterOffset,  // register `base` + operand
    kAtExpression,    // *expression()
    kExpression,      // expression()
  };

  AddressRange expression() const {
    return {operand, operand + expression_size};
  }

  Kind kind = kUnchanged;
  uint8_t base = 0;
  uint32_t expression_size = 0;
  uint64_t operand = 0;  // Two's complement.
};

// The rules in force at one address.
struct Row {
  const ValueRule& cfa() const {
    return cfa_expression.kind == ValueRule::kExpression ? cfa_expression
                                                         : cfa_register;
  }

  // Kept apart: hand-written code returns from an expression to the register
  // rule, and expects its offset to have survived.
  ValueRule cfa_register;
  ValueRule cfa_expression;
  ValueRule registers[kRegisterCount];
  bool is_signal_frame = false;
};

// Too large for a hook's share of the stack: it lives in a workspace.
class CfiInterpreter {
 public:
  // Computes the row for `address`. False if the instructions are malformed.
  bool Run(Memory& tables, const FrameDescription& frame, uint64_t address);

  const Row& row() const { return row_; }
  // For code whose row comes from no table.
  Row& mutable_row() { return row_; }

 private:
  class Program;

  // Compilers nest one deep.
  static constexpr size_t kMostRemembered = 6;

  Row row_;
  Row initial_;
  Row remembered_[kMostRemembered];
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_DWARF_CFI_INTERPRETER_H_
