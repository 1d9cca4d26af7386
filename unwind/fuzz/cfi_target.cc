// Looks up, interprets and applies the row for one address in arbitrary tables.

#include <algorithm>
#include <optional>

#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/dwarf/eh_frame.h"
#include "unwind/dwarf/row_step.h"
#include "unwind/fuzz/fake_process.h"
#include "unwind/fuzz/table_builder.h"
#include "unwind/walk/row_cache.h"
#include "unwind/walk/rule.h"

namespace heapsift::fuzz {
namespace {

// The tables follow.
struct Header {
  uint16_t code_offset;
  uint16_t sp_depth;  // In bytes below the stack's top.
  uint16_t fp_depth;
  uint16_t known_registers;
};

// Distinct pointers into the stack, so that loads can be chained.
std::string StackWords() {
  std::string words;
  for (uint64_t at = kStack.begin; at < kStack.end; at += kWord) {
    words += BytesOf(at);
  }
  return words;
}

void CheckExpressionBounds(const ValueRule& rule,
                           const FrameDescription& frame) {
  if (rule.kind != ValueRule::kExpression &&
      rule.kind != ValueRule::kAtExpression) {
    return;
  }
  Require(frame.instructions.Contains(rule.operand, rule.expression_size) ||
              frame.initial_instructions.Contains(rule.operand,
                                                  rule.expression_size),
          "an expression lies inside its entry");
}

std::optional<Registers> Step(const Row& row, Memory& tables,
                              const Registers& callee) {
  StackMemory stack;
  Registers caller{};
  if (StepByRow(row, tables, stack, callee, caller) != Evaluation::kOk) {
    return std::nullopt;
  }
  Require(caller.Has(kStackPointer) && caller.Has(kProgramCounter),
          "a step finds the caller's sp and pc");
  return caller;
}

void CheckCachedRow(const Row& row, Memory& tables, const Registers& callee,
                    const std::optional<Registers>& caller) {
  RowCache cache;
  cache.Insert(callee.address(), row, tables);
  const RowCache::Entry* entry = cache.Find(callee.address());
  if (entry == nullptr) return;
  BoundedMemory copies(entry->expressions());
  const std::optional<Registers> cached = Step(entry->row, copies, callee);
  Require(cached.has_value() == caller.has_value() &&
              (!caller || (cached->known == caller->known &&
                           cached->pc_is_exact == caller->pc_is_exact &&
                           std::equal(cached->value, std::end(cached->value),
                                      caller->value))),
          "a cached row steps as the original does");
}

// `caller` is what the rule's row gave.
void CheckCompactRule(Rule rule, const Registers& callee,
                      const std::optional<Registers>& caller) {
  Require(rule.fp_slot() >= 1 && rule.fp_slot() * kWord <= rule.cfa_offset(),
          "a rule reads between its base register and the CFA");
  StackMemory stack;
  const uint64_t cfa =
      (rule.from_fp() ? callee.fp() : callee.sp()) + rule.cfa_offset();
  uint64_t pc = 0;
  Require(stack.ReadWord(cfa - kWord, pc) == caller.has_value(),
          "a rule fails when its row does");
  if (!caller) return;
  uint64_t fp = callee.fp();
  const bool has_fp = rule.fp_slot() == Rule::kFpUnchanged ||
                      stack.ReadWord(cfa - rule.fp_slot() * kWord, fp);
  Require(caller->sp() == cfa && caller->pc() == pc && !caller->pc_is_exact &&
              caller->Has(kFramePointer) == has_fp &&
              (!has_fp || caller->fp() == fp),
          "a rule steps as its row does");
}

std::vector<std::string> SeedInstructions() {
  std::vector<std::string> programs = {
      "",
      // A frame pointer's prologue and an early return.
      Bytes({cfa::kAdvanceLoc + 1, cfa::kDefCfaOffset, 16, cfa::kOffset + kRbp,
             2, cfa::kAdvanceLoc1, 3, cfa::kDefCfaRegister, kRbp,
             cfa::kRememberState, cfa::kDefCfa, kRsp, 8, cfa::kRestore + kRbp,
             cfa::kAdvanceLoc2, 1, 0, cfa::kRestoreState}),
      Bytes({cfa::kDefCfaSf, kRsp, 0x7c, cfa::kDefCfaOffsetSf, 0x78,
             cfa::kOffsetExtendedSf, kRbp, 3, cfa::kGnuArgsSize, 16,
             cfa::kAdvanceLoc4, 1, 0, 0, 0, cfa::kOffsetExtended, kRbx, 2,
             cfa::kNop}),
      Bytes({cfa::kRegister, kRip, kRbx, cfa::kValOffset, kRsp, 1,
             cfa::kValOffsetSf, kRbp, 0x7f, cfa::kUndefined, 1, cfa::kSameValue,
             2, cfa::kGnuNegativeOffsetExtended, 12, 1, cfa::kRestoreExtended,
             12}),
      // A realigned stack.
      Bytes({cfa::kDefCfaExpression, 3, op::kBreg0 + kRbp, 0x78, op::kDeref,
             cfa::kExpression, kRbp, 2, op::kBreg0 + kRbp, 0}),
      // A PLT entry.
      Bytes({cfa::kDefCfaExpression, 11, op::kBreg0 + kRsp, 8,
             op::kBreg0 + kRip, 0, op::kLit0 + 15, op::kAnd, op::kLit0 + 11,
             op::kGe, op::kLit0 + 3, op::kShl, op::kPlus}),
  };
  // Every operator, with values on the stack and zeros for operands.
  std::vector<uint8_t> operators = {op::kRegx, op::kBregx, op::kDerefSize};
  for (uint8_t code = op::kAddr; code <= op::kLit0; ++code) {
    operators.push_back(code);
  }
  for (const uint8_t code : operators) {
    programs.push_back(
        Bytes({cfa::kValExpression, kRbx}) +
        Block(Bytes({op::kLit0 + 2, op::kReg0 + kRsp, code, 0, 0})));
  }
  return programs;
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::string header = BytesOf(Header{.code_offset = Function::kSize + 32,
                                            .sp_depth = 256,
                                            .fp_depth = 128,
                                            .known_registers = 0xffff});
  const std::vector<TableFormat> formats = TableFormats();
  std::vector<std::string> seeds;
  for (const std::string& instructions : SeedInstructions()) {
    seeds.push_back(header +
                    BuildTables({{kCode, "", /*is_signal_frame=*/true},
                                 {kCode + Function::kSize, instructions}},
                                formats[seeds.size() % formats.size()]));
  }
  return seeds;
}

bool CheckInput(std::string_view input) {
  const auto header = Take<Header>(input);
  const uint64_t address = kCode + header.code_offset;
  BoundedMemory tables = LoadTables(input);
  FrameDescription frame;
  if (FindFrameDescription(tables, kTables, address, frame) !=
      TableLookup::kFound) {
    return false;
  }
  Require(frame.code.Contains(address), "the entry covers the address");

  CfiInterpreter interpreter;
  if (!interpreter.Run(tables, frame, address)) return false;
  const Row& row = interpreter.row();
  CheckExpressionBounds(row.cfa(), frame);
  for (const ValueRule& rule : row.registers) {
    CheckExpressionBounds(rule, frame);
  }

  static const std::string stack_words = StackWords();
  LoadStacks(stack_words);
  const Registers callee =
      MakeRegisters(address + 1, kStack.end - header.sp_depth,
                    kStack.end - header.fp_depth, header.known_registers);
  const std::optional<Registers> caller = Step(row, tables, callee);
  CheckCachedRow(row, tables, callee, caller);
  const Rule rule = Rule::FromRow(row);
  if (rule.kind() == Rule::kOffsets) CheckCompactRule(rule, callee, caller);
  return caller.has_value();
}

}  // namespace heapsift::fuzz
