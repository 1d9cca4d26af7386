// Writes .eh_frame_hdr and .eh_frame. Its opcodes are taken from the standard
// and not from the interpreter, so that a wrong one there shows.

#ifndef HEAPSIFT_UNWIND_FUZZ_TABLE_BUILDER_H_
#define HEAPSIFT_UNWIND_FUZZ_TABLE_BUILDER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "unwind/dwarf/dwarf_reader.h"

namespace heapsift::fuzz {

// DW_CFA_*
namespace cfa {
enum : uint8_t {
  kNop,
  kSetLoc,
  kAdvanceLoc1,
  kAdvanceLoc2,
  kAdvanceLoc4,
  kOffsetExtended,
  kRestoreExtended,
  kUndefined,
  kSameValue,
  kRegister,
  kRememberState,
  kRestoreState,
  kDefCfa,
  kDefCfaRegister,
  kDefCfaOffset,
  kDefCfaExpression,
  kExpression,
  kOffsetExtendedSf,
  kDefCfaSf,
  kDefCfaOffsetSf,
  kValOffset,
  kValOffsetSf,
  kValExpression,
  kGnuArgsSize = 0x2e,
  kGnuNegativeOffsetExtended,
  kAdvanceLoc = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};
}  // namespace cfa

// DW_OP_*
namespace op {
enum : uint8_t {
  kAddr = 0x03,
  kDeref = 0x06,
  kConst1u = 0x08,
  kConst1s,
  kConst2u,
  kConst2s,
  kConst4u,
  kConst4s,
  kConst8u,
  kConst8s,
  kConstu,
  kConsts,
  kDup,
  kDrop,
  kOver,
  kPick,
  kSwap,
  kRot,
  kXderef,
  kAbs,
  kAnd,
  kDiv,
  kMinus,
  kMod,
  kMul,
  kNeg,
  kNot,
  kOr,
  kPlus,
  kPlusUconst,
  kShl,
  kShr,
  kShra,
  kXor,
  kBra,
  kEq,
  kGe,
  kGt,
  kLe,
  kLt,
  kNe,
  kSkip,
  kLit0,
  kReg0 = 0x50,
  kBreg0 = 0x70,
  kRegx = 0x90,
  kBregx = 0x92,
  kDerefSize = 0x94,
  kNop = 0x96,
};
}  // namespace op

// DWARF register numbers.
inline constexpr uint8_t kRbx = 3, kRbp = 6, kRsp = 7, kRip = 16;

// A length and the bytes, of which there must be under 128.
std::string Block(const std::string& bytes);

struct Function {
  static constexpr uint64_t kSize = 0x100;

  uint64_t start;
  std::string instructions;
  bool is_signal_frame = false;
};

// The default is what GCC and ld write.
struct TableFormat {
  uint8_t version = 1;
  uint8_t fde_encoding =
      PointerEncoding::kPcRelative | PointerEncoding::kSdata4;
  // kOmit leaves out the search table.
  uint8_t search_encoding =
      PointerEncoding::kDataRelative | PointerEncoding::kSdata4;
  bool has_personality = false;
  bool has_long_lengths = false;
};

// Each value of each of TableFormat's fields, at least once.
std::vector<TableFormat> TableFormats();

// Tables to load at kTables, for `functions` in ascending order. Each starts
// as x86-64 code does, with CFA = rsp + 8, and offsets count in units of -8.
std::string BuildTables(const std::vector<Function>& functions,
                        const TableFormat& format = {});

}  // namespace heapsift::fuzz

#endif  // HEAPSIFT_UNWIND_FUZZ_TABLE_BUILDER_H_
