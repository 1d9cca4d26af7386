// Known answers for table lookups and call frame instructions.

#include <string>

#include "gtest/gtest.h"
#include "tests/fuzz/bytes.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/dwarf/eh_frame.h"
#include "unwind/fuzz/fake_process.h"
#include "unwind/fuzz/table_builder.h"

namespace heapsift::fuzz {
namespace {

std::string Describe(const ValueRule& rule) {
  const auto operand = static_cast<int64_t>(rule.operand);
  const std::string offset = (operand < 0 ? "" : "+") + std::to_string(operand);
  const std::string size = std::to_string(rule.expression_size);
  switch (rule.kind) {
    case ValueRule::kUnchanged:
      return "same";
    case ValueRule::kUndefined:
      return "undefined";
    case ValueRule::kAtCfaOffset:
      return "[cfa" + offset + "]";
    case ValueRule::kCfaOffset:
      return "cfa" + offset;
    case ValueRule::kRegisterOffset:
      return "r" + std::to_string(rule.base) + offset;
    case ValueRule::kAtExpression:
      return "[expression" + size + "]";
    case ValueRule::kExpression:
      return "expression" + size;
  }
  return "unknown kind";
}

// The rules for the CFA, rbp and the return address.
std::string RowAt(const std::string& table_bytes, uint64_t address) {
  BoundedMemory tables = LoadTables(table_bytes);
  FrameDescription frame;
  const TableLookup found =
      FindFrameDescription(tables, kTables, address, frame);
  if (found == TableLookup::kNotCovered) return "not covered";
  CfiInterpreter interpreter;
  if (found != TableLookup::kFound ||
      !interpreter.Run(tables, frame, address)) {
    return "malformed";
  }
  const Row& row = interpreter.row();
  return Describe(row.cfa()) + " " + Describe(row.registers[kRbp]) + " " +
         Describe(row.registers[kRip]) + (row.is_signal_frame ? " signal" : "");
}

std::string RowAfter(const std::string& instructions, uint64_t offset = 0) {
  return RowAt(BuildTables({{kCode, instructions}}), kCode + offset);
}

TEST(Rows, EveryTableFormatFindsEachFunctionAndNoGap) {
  constexpr uint64_t kSize = Function::kSize;
  const std::pair<int64_t, std::string> cases[] = {
      {-1, "not covered"},
      {0, "r7+16 same [cfa-8]"},
      {kSize - 1, "r7+16 same [cfa-8]"},
      {kSize, "r7+8 same [cfa-8] signal"},
      {2 * kSize, "not covered"},
      {3 * kSize, "r7+32 same [cfa-8]"},
      {4 * kSize, "not covered"},
  };
  int number = 0;
  for (const TableFormat& format : TableFormats()) {
    SCOPED_TRACE(number++);
    const std::string tables =
        BuildTables({{kCode, Bytes({cfa::kDefCfaOffset, 16})},
                     {kCode + kSize, "", /*is_signal_frame=*/true},
                     {kCode + 3 * kSize, Bytes({cfa::kDefCfaOffset, 32})}},
                    format);
    for (const auto& [offset, row] : cases) {
      EXPECT_EQ(RowAt(tables, kCode + offset), row) << offset;
    }
  }
}

TEST(Rows, Instructions) {
  const std::pair<std::string, std::string> cases[] = {
      {Bytes({cfa::kNop, cfa::kGnuArgsSize, 16}), "r7+8 same [cfa-8]"},
      {Bytes({cfa::kDefCfa, kRbp, 16}), "r6+16 same [cfa-8]"},
      {Bytes({cfa::kDefCfaSf, kRbx, 0x7d}), "r3+24 same [cfa-8]"},
      {Bytes({cfa::kDefCfaRegister, kRbp}), "r6+8 same [cfa-8]"},
      {Bytes({cfa::kDefCfaOffset, 0x80, 1}), "r7+128 same [cfa-8]"},
      {Bytes({cfa::kDefCfaOffsetSf, 0x7c}), "r7+32 same [cfa-8]"},
      {Bytes({cfa::kDefCfaExpression, 1, 0}), "expression1 same [cfa-8]"},
      {Bytes({cfa::kDefCfaExpression, 1, 0, cfa::kDefCfaRegister, kRbp}),
       "r6+8 same [cfa-8]"},
      {Bytes({cfa::kOffset + kRbp, 2}), "r7+8 [cfa-16] [cfa-8]"},
      {Bytes({cfa::kOffsetExtended, kRbp, 3}), "r7+8 [cfa-24] [cfa-8]"},
      {Bytes({cfa::kOffsetExtendedSf, kRbp, 0x7f}), "r7+8 [cfa+8] [cfa-8]"},
      {Bytes({cfa::kGnuNegativeOffsetExtended, kRbp, 2}),
       "r7+8 [cfa+16] [cfa-8]"},
      {Bytes({cfa::kValOffset, kRbp, 2}), "r7+8 cfa-16 [cfa-8]"},
      {Bytes({cfa::kValOffsetSf, kRbp, 0x7e}), "r7+8 cfa+16 [cfa-8]"},
      {Bytes({cfa::kRegister, kRip, kRbx}), "r7+8 same r3+0"},
      {Bytes({cfa::kUndefined, kRip}), "r7+8 same undefined"},
      {Bytes({cfa::kSameValue, kRip}), "r7+8 same same"},
      {Bytes({cfa::kExpression, kRbp, 2, 0, 0}), "r7+8 [expression2] [cfa-8]"},
      {Bytes({cfa::kValExpression, kRbp, 1, 0}), "r7+8 expression1 [cfa-8]"},
      {Bytes({cfa::kUndefined, kRip, cfa::kRestore + kRip}),
       "r7+8 same [cfa-8]"},
      {Bytes({cfa::kUndefined, kRbp, cfa::kRestoreExtended, kRbp}),
       "r7+8 same [cfa-8]"},
      // Register 262 is not register 6.
      {Bytes({cfa::kUndefined, 0x86, 2}), "r7+8 same [cfa-8]"},
      {Bytes({0x17, 0}), "malformed"},
      {Bytes({cfa::kDefCfa, kRbp}), "malformed"},
      {Bytes({cfa::kExpression, kRbp, 2, 0}), "malformed"},
      {Bytes({cfa::kRestoreState}), "malformed"},
      {std::string(100, cfa::kRememberState), "malformed"},
  };
  for (const auto& [instructions, row] : cases) {
    EXPECT_EQ(RowAfter(instructions), row)
        << testing::PrintToString(instructions);
  }
}

TEST(Rows, ARowStartsExactlyAtItsAddress) {
  for (const std::string& advance :
       {Bytes({cfa::kAdvanceLoc + 9}), Bytes({cfa::kAdvanceLoc1, 9}),
        Bytes({cfa::kAdvanceLoc2, 9, 0}),
        Bytes({cfa::kAdvanceLoc4, 9, 0, 0, 0}),
        Bytes({cfa::kSetLoc}) + BytesOf(kCode + 9)}) {
    const std::string tables =
        BuildTables({{kCode, advance + Bytes({cfa::kDefCfaOffset, 16})}},
                    {.fde_encoding = PointerEncoding::kAbsolute});
    EXPECT_EQ(RowAt(tables, kCode + 8), "r7+8 same [cfa-8]");
    EXPECT_EQ(RowAt(tables, kCode + 9), "r7+16 same [cfa-8]");
  }
}

TEST(Rows, RememberedStatesNestAndIncludeTheCfa) {
  const std::pair<std::string, std::string> steps[] = {
      {Bytes({cfa::kDefCfa, kRbp, 16, cfa::kOffset + kRbp, 2}),
       "r6+16 [cfa-16] [cfa-8]"},
      {Bytes(
           {cfa::kRememberState, cfa::kDefCfa, kRsp, 8, cfa::kRestore + kRbp}),
       "r7+8 same [cfa-8]"},
      {Bytes({cfa::kRememberState, cfa::kDefCfaExpression, 1, 0,
              cfa::kUndefined, kRip}),
       "expression1 same undefined"},
      {Bytes({cfa::kRestoreState}), "r7+8 same [cfa-8]"},
      {Bytes({cfa::kRestoreState}), "r6+16 [cfa-16] [cfa-8]"},
      {Bytes({cfa::kRestoreState}), "malformed"},
  };
  std::string instructions;
  for (const auto& step : steps) {
    instructions += step.first + Bytes({cfa::kAdvanceLoc + 1});
  }
  for (size_t offset = 0; offset < std::size(steps); ++offset) {
    EXPECT_EQ(RowAfter(instructions, offset), steps[offset].second) << offset;
  }
}

}  // namespace
}  // namespace heapsift::fuzz
