#include <csignal>
#include <cstddef>

#include "base/align.h"
#include "unwind/walk/trampolines.h"

namespace heapsift {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);
constexpr uint64_t kInstruction = sizeof(uint32_t);

// What a handler finds at its stack pointer. Large vector registers extend it.
struct SignalFrame {
  siginfo_t info;
  ucontext_t context;
};
// x0 to x30, sp and pc, in the order of their DWARF numbers.
constexpr uint64_t kSavedRegisters =
    offsetof(SignalFrame, context.uc_mcontext.regs);

constexpr Row kTrampolineRow = [] {
  Row row;
  row.cfa_register = {.kind = ValueRule::kRegisterOffset,
                      .base = kStackPointer};
  for (size_t number = 0; number < kRegisterCount; ++number) {
    row.registers[number] = {.kind = ValueRule::kAtCfaOffset,
                             .operand = kSavedRegisters + number * kWord};
  }
  row.is_signal_frame = true;
  return row;
}();

struct Pattern {
  bool IsAt(Memory& code, uint64_t address) const {
    uint32_t instruction = 0;
    return code.Read(address, instruction) && (instruction & mask) == bits;
  }

  uint32_t bits;
  uint32_t mask = ~uint32_t{0};
};

bool HoldsWord(Memory& stack, uint64_t address, uint64_t expected) {
  uint64_t word = 0;
  return stack.ReadWord(address, word) && word == expected;
}

}  // namespace

bool IsSignalTrampoline(Memory& code, uint64_t address) {
  constexpr Pattern kLoadNumber = {0xd2801168};  // mov x8, #SYS_rt_sigreturn
  constexpr Pattern kSystemCall = {0xd4000001};  // svc #0
  uint64_t pc = RoundUp(address, kInstruction);
  if (pc == address && kSystemCall.IsAt(code, pc)) pc -= kInstruction;
  return kLoadNumber.IsAt(code, pc) &&
         kSystemCall.IsAt(code, pc + kInstruction);
}

bool DescribePltEntry(Memory& code, uint64_t address, Row& row) {
  constexpr Pattern kLandingPad = {0xd503245f};  // bti c
  constexpr Pattern kPush = {0xa9bf7bf0};        // stp x16, x30, [sp, -16]!
  constexpr Pattern kPage = {0x90000010, 0x9f00001f};  // adrp x16, ...
  constexpr Pattern kLoad = {0xf9400211, 0xffc003ff};  // ldr x17, [x16, ...]
  // An entry calls nothing, so only an interrupted frame can be in one.
  if (address % kInstruction != 0) return false;
  uint64_t body = address;
  if (kLandingPad.IsAt(code, body)) body += kInstruction;
  if (kPush.IsAt(code, body)) body += kInstruction;
  // After those two come an add, perhaps an authentication, and the jump.
  for (int back = 0; back < 5; ++back, body -= kInstruction) {
    if (!kPage.IsAt(code, body) || !kLoad.IsAt(code, body + kInstruction)) {
      continue;
    }
    // The first entry, which calls the lazy binder, pushes two words.
    const bool pushed =
        address >= body && kPush.IsAt(code, body - kInstruction);
    for (ValueRule& rule : row.registers) rule = {};
    row.registers[kProgramCounter] = {.kind = ValueRule::kRegisterOffset,
                                      .base = kLinkRegister};
    row.registers[kLinkRegister].kind = ValueRule::kUndefined;
    row.cfa_register = {.kind = ValueRule::kRegisterOffset,
                        .base = kStackPointer,
                        .operand = pushed ? 2 * kWord : 0};
    row.cfa_expression = {};
    row.is_signal_frame = false;
    return true;
  }
  return false;
}

const Row& SignalTrampolineRow() { return kTrampolineRow; }

std::optional<uint64_t> FindSignalFrame(Memory& stack, uint64_t sp,
                                        uint64_t fp) {
  // The first record after the registers: its magic number and its size.
  constexpr uint64_t kVectorRecord = uint64_t{0x210} << 32 | 0x46508001;
  constexpr uint64_t kRecords =
      offsetof(SignalFrame, context.uc_mcontext.__reserved);
  constexpr uint64_t kLargestFrame = 128 << 10;
  uint64_t saved_fp = 0;
  uint64_t saved_link = 0;
  if (fp < sp || fp - sp < sizeof(SignalFrame) ||
      !stack.ReadWord(fp, saved_fp) ||
      !stack.ReadWord(fp + kWord, saved_link)) {
    return std::nullopt;
  }
  for (uint64_t size = sizeof(SignalFrame);
       size <= fp - sp && size <= kLargestFrame; size += 2 * kWord) {
    const uint64_t frame = fp - size;
    const uint64_t saved = frame + kSavedRegisters;
    uint64_t record = 0;
    if (!stack.ReadWord(frame + kRecords, record)) break;
    if (record == kVectorRecord &&
        HoldsWord(stack, saved + kFramePointer * kWord, saved_fp) &&
        HoldsWord(stack, saved + kLinkRegister * kWord, saved_link)) {
      return frame;
    }
  }
  return std::nullopt;
}

}  // namespace heapsift
