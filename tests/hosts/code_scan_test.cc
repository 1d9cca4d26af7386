// Holds the scan of machine code against glibc's unwind tables, at every call
// in each of its functions.

#include "unwind/walk/code_scan.h"

#include <dlfcn.h>

#include <random>
#include <vector>

#include "base/libc.h"
#include "gtest/gtest.h"
#include "unwind/dwarf/eh_frame.h"
#include "unwind/process/probed_memory.h"
#include "unwind/walk/instruction_x86_64.h"
#include "unwind/walk/rule.h"

#if defined(__x86_64__)

namespace heapsift {
namespace {

struct Tally {
  int calls = 0;
  int right = 0;
  int wrong = 0;
};

void CompareCalls(AddressRange function, uint64_t tables, Memory& memory,
                  Tally& tally) {
  CfiInterpreter interpreter;
  for (uint64_t at = function.begin; at < function.end;) {
    const std::optional<Instruction> step = DecodeInstruction(memory, at);
    if (!step) return;
    at = step->end;
    // A call that ends its function does not return.
    if (step->opcode != 0xe8 || at == function.end) continue;
    const Rule truth = RuleFromTables(memory, tables, at - 1, interpreter);
    if (truth.kind() != Rule::kOffsets) continue;
    ++tally.calls;
    Row row;
    if (!RowFromCode(memory, at - 1, {}, row)) continue;
    const Rule found = Rule::FromRow(row);
    // A frame that has a frame pointer can be described from either register.
    if (truth.from_fp() && !found.from_fp() &&
        found.fp_slot() == truth.fp_slot()) {
      ++tally.right;
    } else {
      ++(found.bits() == truth.bits() ? tally.right : tally.wrong);
    }
  }
}

TEST(CodeScanTest, AgreesWithTheCompilersTables) {
  dl_find_object libc;
  ASSERT_EQ(_dl_find_object(LibcObject()->l_ld, &libc), 0);
  const auto tables = reinterpret_cast<uint64_t>(libc.dlfo_eh_frame);
  const AddressRange image = {reinterpret_cast<uint64_t>(libc.dlfo_map_start),
                              reinterpret_cast<uint64_t>(libc.dlfo_map_end)};
  ProbedMemory memory(image);
  Tally tally;
  for (uint64_t at = image.begin; at < tables; at += 16) {
    FrameDescription frame;
    if (FindFrameDescription(memory, tables, at, frame) ==
            TableLookup::kFound &&
        frame.code.begin == at) {
      CompareCalls(frame.code, tables, memory, tally);
    }
  }
  EXPECT_GT(tally.calls, 5000);
  EXPECT_GT(tally.right, tally.calls * 0.9);
  EXPECT_LE(tally.wrong, tally.calls / 1000);
}

TEST(CodeScanTest, RandomBytesGiveNoRowThatReadsOutsideItsFrame) {
  std::mt19937 random(1);
  std::vector<uint8_t> code(256);
  int rows = 0;
  for (int round = 0; round < 20'000; ++round) {
    for (uint8_t& byte : code) byte = random();
    const auto begin = reinterpret_cast<uint64_t>(code.data());
    BoundedMemory memory({begin, begin + code.size()});
    Row row;
    if (!RowFromCode(memory, begin + random() % code.size(), {}, row)) continue;
    ++rows;
    ASSERT_GE(static_cast<int64_t>(row.cfa().operand), 8);
    ASSERT_EQ(row.cfa().operand % 8, 0U);
  }
  EXPECT_GT(rows, 100);
}

}  // namespace
}  // namespace heapsift

#endif  // defined(__x86_64__)
