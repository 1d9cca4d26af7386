// Follows the code from an address to a return, and tracks only the stack
// pointer and where rbp is restored from. That is all that a rule needs.
//
// A call that never returns leads the scan on into the next function, whose own
// return it then finds. The ABI gives that away: the stack is aligned to 16
// bytes at each call, and such a path comes out 8 bytes off.

#if defined(__x86_64__)

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "unwind/registers.h"
#include "unwind/walk/code_scan.h"
#include "unwind/walk/instruction_x86_64.h"

namespace heapsift {
namespace {

constexpr int64_t kSlotSize = sizeof(uint64_t);
constexpr int kRsp = Instruction::kRsp;
constexpr int kRbp = Instruction::kRbp;

bool IsIndirectCall(const Instruction& step) {
  return step.opcode == 0xff && step.extension == 2;
}

// The call that ends at `address`, if one does.
std::optional<Instruction> CallBefore(Memory& code, uint64_t address) {
  for (const uint64_t length : {5, 2, 3, 4, 6, 7}) {
    const std::optional<Instruction> step =
        DecodeInstruction(code, address - length);
    if (step && step->end == address &&
        (step->opcode == 0xe8 || IsIndirectCall(*step)))
      return step;
  }
  return std::nullopt;
}

bool LeadsStraightToExit(Memory& code, uint64_t address,
                         absl::Span<const uint64_t> exits) {
  constexpr int kMostSteps = 3;
  for (int i = 0; i < kMostSteps; ++i) {
    const std::optional<Instruction> step = DecodeInstruction(code, address);
    if (!step) break;
    if (step->opcode == 0xe8)
      return std::ranges::count(exits, step->end + step->immediate) != 0;
    // Only moves of the result may come between.
    if (step->opcode != 0x89 && step->opcode != 0x63) break;
    address = step->end;
  }
  return false;
}

// One way through the code, as far as it has been followed.
struct Path {
  enum Base : uint8_t { kSp, kFp, kUnknown };

  void Move(int64_t bytes) {
    offset += bytes;
    highest = std::max(highest, offset);
  }
  void Pop(int reg) {
    // Lower words were pushed along this path, and are not on the stack yet.
    if (reg == kRbp && !saved_fp && offset == highest) saved_fp = offset;
    if (reg == kRbp) fp_has_changed = true;
    if (reg == kRsp) base = kUnknown;
    Move(kSlotSize);
  }
  void SetFromFp(int64_t displacement) {
    base = fp_has_changed ? kUnknown : kFp;
    highest = offset = displacement;
  }

  uint64_t at = 0;
  // rsp is now the frame's rsp or rbp, plus `offset`.
  Base base = kSp;
  int64_t offset = 0;
  int64_t highest = 0;
  std::optional<int64_t> saved_fp = std::nullopt;
  bool fp_has_changed = false;
  bool is_in_epilogue = false;
};

void ApplyMove(int from, int to, Path& path) {
  if (to == kRbp) path.fp_has_changed = true;
  if (to != kRsp) return;
  if (from == kRbp) return path.SetFromFp(0);
  path.base = Path::kUnknown;
}

// What an instruction that is no jump does to the stack.
void Apply(const Instruction& step, Path& path) {
  const int opcode = step.opcode;
  const bool pops = opcode >= 0x58 && opcode <= 0x5f;
  if (pops) {
    path.Pop(step.reg);
  } else if ((opcode >= 0x50 && opcode <= 0x57) || opcode == 0x68 ||
             opcode == 0x6a || (opcode == 0xff && step.extension == 6)) {
    path.Move(-kSlotSize);
  } else if (opcode == 0xc9) {  // leave
    path.SetFromFp(0);
    path.Pop(kRbp);
  } else if ((opcode == 0x81 || opcode == 0x83) && step.other_reg == kRsp) {
    if (step.extension == 0 || step.extension == 5) {
      path.Move(step.extension == 0 ? step.immediate : -step.immediate);
    } else if (step.extension != 7) {  // cmp
      path.base = Path::kUnknown;
    }
  } else if (opcode == 0x8d && step.reg == kRsp) {  // lea
    if (step.base == kRsp) return path.Move(step.displacement);
    if (step.base == kRbp) return path.SetFromFp(step.displacement);
    path.base = Path::kUnknown;
  } else if (opcode == 0x89) {
    ApplyMove(step.reg, step.other_reg, path);
  } else if (opcode == 0x8b) {
    ApplyMove(step.other_reg, step.reg, path);
  } else if ((opcode == 0x01 || opcode == 0x29) && step.other_reg == kRsp) {
    path.base = Path::kUnknown;
  }
  path.is_in_epilogue =
      pops || opcode == 0xc9 ||
      (path.is_in_epilogue && (opcode == 0x89 || opcode == 0x8d));
}

class Scan {
 public:
  Scan(Memory& code, bool from_call) : code_(code), from_call_(from_call) {}

  std::optional<Path> Run(uint64_t start) {
    Add({.at = start});
    // Oldest first, so that the shortest ways are tried first.
    for (size_t next = 0; next < count_; ++next) {
      if (const std::optional<Path> path = Follow(paths_[next])) return path;
    }
    return std::nullopt;
  }

 private:
  void Add(const Path& path) {
    const auto same = [&](const Path& known) { return known.at == path.at; };
    if (count_ < std::size(paths_) &&
        std::none_of(paths_, paths_ + count_, same))
      paths_[count_++] = path;
  }

  // Up to the next jump or return.
  std::optional<Path> Follow(Path path) {
    constexpr int kLongestBlock = 512;
    for (int i = 0; i < kLongestBlock; ++i) {
      const std::optional<Instruction> step = DecodeInstruction(code_, path.at);
      // Or ud2, hlt or int3.
      if (!step || step->opcode == 0x0f0b || step->opcode == 0xf4 ||
          step->opcode == 0xcc)
        break;
      const int opcode = step->opcode;
      if (opcode == 0xc3) return Checked(path);
      // A tail call, or else a switch, whose targets we do not know.
      if (opcode == 0xff && step->extension == 4)
        return path.is_in_epilogue ? Checked(path) : std::nullopt;
      path.at = step->end;
      const bool branches = opcode >> 4 == 0x7 || opcode >> 4 == 0x0f8;
      if (branches) Add(path);
      if (branches || opcode == 0xe9 || opcode == 0xeb) {
        path.at += step->immediate;
        Add(path);
        break;
      }
      Apply(*step, path);
    }
    return std::nullopt;
  }

  std::optional<Path> Checked(const Path& path) const {
    const int64_t alignment =
        from_call_ || path.base == Path::kFp ? 2 * kSlotSize : kSlotSize;
    const bool sound = path.base != Path::kUnknown && path.offset >= 0 &&
                       path.offset == path.highest &&
                       (path.offset + kSlotSize) % alignment == 0;
    return sound ? std::optional(path) : std::nullopt;
  }

  Memory& code_;
  bool from_call_;
  Path paths_[512];
  size_t count_ = 0;
};

ValueRule AtCfa(int64_t offset) {
  return {.kind = ValueRule::kAtCfaOffset,
          .operand = static_cast<uint64_t>(offset)};
}

ValueRule RegisterPlus(uint8_t base, int64_t offset) {
  return {.kind = ValueRule::kRegisterOffset,
          .base = base,
          .operand = static_cast<uint64_t>(offset)};
}

bool IsSignalReturn(Memory& code, uint64_t address) {
  // mov $SYS_rt_sigreturn, %rax; syscall
  constexpr std::array<uint8_t, 9> kTrampoline = {0x48, 0xc7, 0xc0, 0x0f, 0,
                                                  0,    0,    0x0f, 0x05};
  std::array<uint8_t, 9> bytes{};
  return code.Read(address, bytes) && bytes == kTrampoline;
}

// The kernel's ucontext_t is on top of the stack.
void DescribeSignalFrame(Row& row) {
  ucontext_t offsets{};
  for (int i = 0; i < NGREG; ++i) {
    offsets.uc_mcontext.gregs[i] = static_cast<greg_t>(
        offsetof(ucontext_t, uc_mcontext.gregs) + i * kSlotSize);
  }
  const Registers places = InterruptedRegisters(offsets);
  row.cfa_register = RegisterPlus(kStackPointer, 0);
  for (size_t number = 0; number < kRegisterCount; ++number) {
    row.registers[number] = AtCfa(static_cast<int64_t>(places.value[number]));
  }
  row.is_signal_frame = true;
}

void DescribeFrame(const Path& path, Row& row) {
  const int64_t cfa = path.offset + kSlotSize;
  row.cfa_register =
      RegisterPlus(path.base == Path::kFp ? kFramePointer : kStackPointer, cfa);
  row.registers[kProgramCounter] = AtCfa(-kSlotSize);
  row.registers[kStackPointer] = {};
  row.registers[kFramePointer] =
      path.saved_fp ? AtCfa(*path.saved_fp - cfa) : ValueRule{};
}

}  // namespace

bool RowFromCode(Memory& code, uint64_t address,
                 absl::Span<const uint64_t> exits, Row& row) {
  row = {};
  for (ValueRule& rule : row.registers) rule.kind = ValueRule::kUndefined;
  if (IsSignalReturn(code, address + 1)) {
    DescribeSignalFrame(row);
    return true;
  }
  // `address` is the last byte of a call, or the first of what was interrupted.
  const std::optional<Instruction> call = CallBefore(code, address + 1);
  if (call && IsIndirectCall(*call) &&
      LeadsStraightToExit(code, address + 1, exits))
    return true;
  const std::optional<Path> path =
      Scan(code, call.has_value()).Run(call ? address + 1 : address);
  if (path) DescribeFrame(*path, row);
  return path.has_value();
}

}  // namespace heapsift

#endif  // defined(__x86_64__)
