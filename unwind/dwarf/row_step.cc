#include "unwind/dwarf/row_step.h"

#include <optional>

namespace heapsift {
namespace {

struct Context {
  Memory& tables;
  Memory& stack;
  const Registers& registers;
  std::optional<uint64_t> cfa;
};

Evaluation Register(const Context& context, size_t number, uint64_t offset) {
  if (!context.registers.Has(number)) return {Evaluation::kUnknownRegister};
  return {Evaluation::kOk, context.registers.value[number] + offset};
}

Evaluation Recover(const Context& context, const ValueRule& rule,
                   size_t number) {
  Evaluation result = {Evaluation::kOk, context.cfa.value_or(0) + rule.operand};
  switch (rule.kind) {
    case ValueRule::kUnchanged:
      if (number == kStackPointer) return {Evaluation::kOk, *context.cfa};
      return Register(context, number, 0);
    case ValueRule::kUndefined:
      return {Evaluation::kMalformed};
    case ValueRule::kRegisterOffset:
      return Register(context, rule.base, rule.operand);
    case ValueRule::kExpression:
    case ValueRule::kAtExpression:
      result =
          EvaluateExpression(context.tables, rule.expression(),
                             context.registers, context.stack, context.cfa);
      break;
    case ValueRule::kCfaOffset:
    case ValueRule::kAtCfaOffset:
      break;
  }
  const bool in_memory = rule.kind == ValueRule::kAtCfaOffset ||
                         rule.kind == ValueRule::kAtExpression;
  if (in_memory && result.status == Evaluation::kOk &&
      !context.stack.ReadWord(result.value, result.value)) {
    return {Evaluation::kUnreadable};
  }
  return result;
}

}  // namespace

Evaluation::Status StepByRow(const Row& row, Memory& tables, Memory& stack,
                             const Registers& callee, Registers& caller) {
  Context context = {tables, stack, callee, std::nullopt};
  const Evaluation cfa = Recover(context, row.cfa(), kRegisterCount);
  if (cfa.status != Evaluation::kOk) return cfa.status;
  context.cfa = cfa.value;

  caller.known = 0;
  caller.pc_is_exact = row.is_signal_frame;
  for (size_t number = 0; number < kRegisterCount; ++number) {
    const Evaluation value = Recover(context, row.registers[number], number);
    if (value.status == Evaluation::kOk) {
      caller.Set(number, value.value);
    } else if (number == kStackPointer || number == kProgramCounter) {
      return value.status;
    } else {
      caller.value[number] = 0;
    }
  }
  caller.value[kProgramCounter] &= ReturnAddressMask();
  return Evaluation::kOk;
}

}  // namespace heapsift
