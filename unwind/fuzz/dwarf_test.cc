// Known answers for pointer encodings and expressions. LEB128 values are the
// examples of DWARF 5, section 7.6.

#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/fuzz/bytes.h"
#include "unwind/dwarf/dwarf_expression.h"
#include "unwind/dwarf/dwarf_reader.h"
#include "unwind/fuzz/fake_process.h"
#include "unwind/fuzz/table_builder.h"

namespace heapsift::fuzz {
namespace {

constexpr uint64_t kDataBase = 0x7000000;
constexpr uint64_t kFunctionBase = 0x9000000;

// Reads at kTables + 1, and expects to use up `bytes`.
std::optional<int64_t> ReadPointer(uint8_t encoding, const std::string& bytes) {
  BoundedMemory memory = LoadTables("x" + bytes);
  DwarfReader reader(memory, {kTables + 1, memory.window().end});
  const uint64_t value = reader.Pointer(encoding, kDataBase, kFunctionBase);
  EXPECT_TRUE(reader.at_end());
  if (!reader.ok()) return std::nullopt;
  return value;
}

TEST(PointerEncodings, EveryFormatWithEveryBase) {
  const struct {
    uint8_t code;
    std::string bytes;
    int64_t value;
  } formats[] = {
      {0x00, Bytes({1, 2, 3, 4, 5, 6, 7, 8}), 0x0807060504030201},
      {0x01, Bytes({0xb9, 0x64}), 12857},
      {0x02, Bytes({0xfe, 0xff}), 0xfffe},
      {0x03, Bytes({0xfe, 0xff, 0xff, 0xff}), 0xfffffffe},
      {0x04, Bytes({1, 0, 0, 0, 0, 0, 0, 1}), 0x0100000000000001},
      {0x08, BytesOf<int64_t>(-3), -3},
      {0x09, Bytes({0xff, 0x7e}), -129},
      {0x09, Bytes({0xff, 0x00}), 127},
      {0x0a, Bytes({0xfe, 0xff}), -2},
      {0x0b, Bytes({0xfe, 0xff, 0xff, 0xff}), -2},
      {0x0c, BytesOf<int64_t>(-0x100000000), -0x100000000},
  };
  const std::pair<uint8_t, int64_t> bases[] = {{0x00, 0},
                                               {0x10, kTables + 1},
                                               {0x20, 0},
                                               {0x30, kDataBase},
                                               {0x40, kFunctionBase}};
  for (const auto& format : formats) {
    for (const auto& [base_code, base] : bases) {
      const uint8_t encoding = base_code | format.code;
      SCOPED_TRACE(int{encoding});
      EXPECT_EQ(ReadPointer(encoding, format.bytes), base + format.value);
      const std::string cut = format.bytes.substr(0, format.bytes.size() - 1);
      EXPECT_EQ(ReadPointer(encoding, cut), std::nullopt);
    }
  }
}

TEST(PointerEncodings, AlignedSkipsToAWord) {
  EXPECT_EQ(ReadPointer(0x50, "padding" + BytesOf<uint64_t>(42)), 42);
}

TEST(PointerEncodings, IndirectReadsOnlyTheTables) {
  // The word at kTables is 'x' and then the first seven bytes of the pointer.
  EXPECT_EQ(ReadPointer(0x80, BytesOf(kTables)), kTables << 8 | 'x');
  EXPECT_EQ(ReadPointer(0x80, BytesOf(kTables + 2)), std::nullopt);
  EXPECT_EQ(ReadPointer(0x80, BytesOf<uint64_t>(0)), std::nullopt);
}

TEST(PointerEncodings, UnknownAndEndlessOnesFail) {
  for (const uint8_t encoding : {0x05, 0x07, 0x0d, 0x0f, 0x60, 0x70, 0xff}) {
    EXPECT_EQ(ReadPointer(encoding, BytesOf(kTables)), std::nullopt)
        << int{encoding};
  }
  EXPECT_EQ(ReadPointer(0x01, std::string(10, '\x80') + '\0'), std::nullopt);
}

constexpr uint64_t kSp = kStack.end - kWord;
constexpr uint64_t kWordAtSp = 0x1122334455667788;

Evaluation Evaluate(const std::string& code,
                    std::optional<uint64_t> initial_value = std::nullopt) {
  BoundedMemory tables = LoadTables(code);
  LoadStacks(BytesOf(kWordAtSp));
  StackMemory stack;
  return EvaluateExpression(tables, tables.window(),
                            MakeRegisters(kCode, kSp, 600, 0), stack,
                            initial_value);
}

void ExpectValue(const std::string& code, int64_t expected) {
  SCOPED_TRACE(testing::PrintToString(code));
  const Evaluation result = Evaluate(code);
  EXPECT_EQ(result.status, Evaluation::kOk);
  EXPECT_EQ(static_cast<int64_t>(result.value), expected);
}

std::string Push(int64_t value) {
  return Bytes({op::kConst8s}) + BytesOf(value);
}

TEST(Expressions, BinaryOperators) {
  const struct {
    uint8_t code;
    int64_t left, right, result;
  } cases[] = {
      {op::kAnd, 12, 10, 8},    {op::kOr, 12, 10, 14},
      {op::kXor, 12, 10, 6},    {op::kPlus, 12, -2, 10},
      {op::kMinus, 2, 12, -10}, {op::kMul, -3, 5, -15},
      {op::kDiv, -7, 2, -3},    {op::kDiv, INT64_MIN, -1, INT64_MIN},
      {op::kMod, 17, 5, 2},     {op::kShl, 3, 4, 48},
      {op::kShl, 3, 64, 0},     {op::kShr, -1, 60, 15},
      {op::kShr, -1, 64, 0},    {op::kShra, -16, 2, -4},
      {op::kShra, -16, 64, -1},
  };
  for (const auto& c : cases) {
    ExpectValue(Push(c.left) + Push(c.right) + Bytes({c.code}), c.result);
  }
}

TEST(Expressions, ComparisonsAreSigned) {
  // The results of comparing -1, 0 and 1 with 0.
  const std::pair<uint8_t, std::vector<int>> cases[] = {
      {op::kEq, {0, 1, 0}}, {op::kNe, {1, 0, 1}}, {op::kLt, {1, 0, 0}},
      {op::kLe, {1, 1, 0}}, {op::kGt, {0, 0, 1}}, {op::kGe, {0, 1, 1}},
  };
  for (const auto& [code, results] : cases) {
    for (int left = -1; left <= 1; ++left) {
      ExpectValue(Push(left) + Bytes({op::kLit0, code}), results[left + 1]);
    }
  }
}

TEST(Expressions, StackOperators) {
  // What each makes of the stack 1 2 3, bottom first.
  const std::pair<std::string, std::vector<int>> cases[] = {
      {Bytes({op::kNop}), {1, 2, 3}},        {Bytes({op::kDup}), {1, 2, 3, 3}},
      {Bytes({op::kDrop}), {1, 2}},          {Bytes({op::kOver}), {1, 2, 3, 2}},
      {Bytes({op::kPick, 2}), {1, 2, 3, 1}}, {Bytes({op::kSwap}), {1, 3, 2}},
      {Bytes({op::kRot}), {3, 1, 2}},
  };
  for (const auto& [operation, stack] : cases) {
    std::string code = Push(1) + Push(2) + Push(3) + operation;
    for (auto value = stack.rbegin(); value != stack.rend(); ++value) {
      ExpectValue(code, *value);
      code += Bytes({op::kDrop});
    }
    EXPECT_EQ(Evaluate(code).status, Evaluation::kMalformed);
  }
}

TEST(Expressions, OtherOperators) {
  const std::pair<std::string, int64_t> cases[] = {
      {Bytes({op::kLit0 + 31}), 31},
      {Bytes({op::kAddr}) + BytesOf(kWordAtSp), kWordAtSp},
      {Bytes({op::kConst1u, 0xfe}), 0xfe},
      {Bytes({op::kConst1s, 0xfe}), -2},
      {Bytes({op::kConst2u, 0xfe, 0xff}), 0xfffe},
      {Bytes({op::kConst2s, 0xfe, 0xff}), -2},
      {Bytes({op::kConst4u, 0xfe, 0xff, 0xff, 0xff}), 0xfffffffe},
      {Bytes({op::kConst4s, 0xfe, 0xff, 0xff, 0xff}), -2},
      {Bytes({op::kConst8u}) + BytesOf(kWordAtSp), kWordAtSp},
      {Bytes({op::kConstu, 0x7f}), 127},
      {Bytes({op::kConsts, 0x80, 0x7f}), -128},
      {Push(-5) + Bytes({op::kAbs}), 5},
      {Push(5) + Bytes({op::kAbs}), 5},
      {Push(5) + Bytes({op::kNeg}), -5},
      {Push(5) + Bytes({op::kNot}), -6},
      {Push(5) + Bytes({op::kPlusUconst, 0x81, 1}), 134},
      {Bytes({op::kReg0 + kRbp}), 600},
      {Bytes({op::kRegx, kRip}), kCode},
      {Bytes({op::kBreg0 + kRbp, 0x7e}), 598},
      {Bytes({op::kBregx, kRbp, 2}), 602},
      {Push(kSp) + Bytes({op::kDeref}), kWordAtSp},
      {Push(kSp + 6) + Bytes({op::kDerefSize, 2}), 0x1122},
      {Push(5) + Bytes({op::kSkip, 1, 0, op::kNeg}), 5},
      {Push(5) + Bytes({op::kLit0 + 1, op::kBra, 1, 0, op::kNeg}), 5},
      {Push(5) + Bytes({op::kLit0, op::kBra, 1, 0, op::kNeg}), -5},
      // Counts down to zero.
      {Push(5) +
           Bytes({op::kLit0 + 1, op::kMinus, op::kDup, op::kBra, 0xfa, 0xff}),
       0},
  };
  for (const auto& [code, value] : cases) ExpectValue(code, value);
  EXPECT_EQ(Evaluate(Bytes({op::kPlusUconst, 2}), 40).value, 42U);
}

TEST(Expressions, Failures) {
  const std::pair<std::string, Evaluation::Status> cases[] = {
      {"", Evaluation::kMalformed},
      {Bytes({op::kConst2u, 1}), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kPlus}), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kPick, 1}), Evaluation::kMalformed},
      {std::string(100, op::kLit0), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kLit0, op::kDiv}), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kLit0, op::kMod}), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kLit0, op::kXderef}), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kSkip, 0xfd, 0xff}), Evaluation::kMalformed},
      {Bytes({op::kLit0, op::kSkip, 1, 0}), Evaluation::kMalformed},
      {Push(kStack.begin) + Bytes({op::kDerefSize, 9}), Evaluation::kMalformed},
      {Push(kSp + 1) + Bytes({op::kDeref}), Evaluation::kUnreadable},
      {Push(-4) + Bytes({op::kDeref}), Evaluation::kUnreadable},
      {Bytes({op::kBreg0 + kRbx, 0}), Evaluation::kUnknownRegister},
      {Bytes({op::kRegx, 0x7f}), Evaluation::kUnknownRegister},
  };
  for (const auto& [code, status] : cases) {
    EXPECT_EQ(Evaluate(code).status, status) << testing::PrintToString(code);
  }
}

}  // namespace
}  // namespace heapsift::fuzz
