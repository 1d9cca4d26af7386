#ifndef HEAPSIFT_UNWIND_REGISTERS_X86_64_H_
#define HEAPSIFT_UNWIND_REGISTERS_X86_64_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace heapsift {

// DWARF register numbers.
inline constexpr size_t kFramePointer = 6;
inline constexpr size_t kStackPointer = 7;
inline constexpr size_t kProgramCounter = 16;
inline constexpr size_t kRegisterCount = 17;

// Whether a call leaves its return address in a register. If so, the callee
// saves it anywhere in its frame; if not, it is just below the caller's sp.
inline constexpr bool kHasLinkRegister = false;
// The least distance between two return addresses.
inline constexpr size_t kInstructionSpacing = 2;

// The registers of one frame, as far as they are known.
struct Registers {
  static constexpr uint32_t kEssential =
      1U << kFramePointer | 1U << kStackPointer | 1U << kProgramCounter;

  bool Has(uint64_t number) const {
    return number < kRegisterCount && (known >> number & 1) != 0;
  }
  void Set(size_t number, uint64_t new_value) {
    value[number] = new_value;
    known |= 1U << number;
  }

  uint64_t fp() const { return value[kFramePointer]; }
  uint64_t sp() const { return value[kStackPointer]; }
  uint64_t pc() const { return value[kProgramCounter]; }

  // An address inside the frame's current instruction. A return address may
  // already belong to the next function.
  uint64_t address() const { return pc() - (pc_is_exact ? 0 : 1); }

  // Moves to a caller of which only the essential registers are known.
  void SetCaller(uint64_t return_address, uint64_t sp, uint64_t fp) {
    value[kProgramCounter] = return_address;
    value[kStackPointer] = sp;
    value[kFramePointer] = fp;
    known = kEssential;
    pc_is_exact = false;
  }

  uint64_t value[kRegisterCount];
  uint32_t known;
  // The frame was interrupted, so pc is not a return address.
  bool pc_is_exact;
};

// The bits of a saved return address that are the address.
constexpr uint64_t ReturnAddressMask() { return ~uint64_t{0}; }

// Describes the calling function, which must not return while the result is in
// use.
[[gnu::always_inline]] inline void CaptureRegisters(Registers& registers) {
  asm volatile(
      "mov %%rbx, 3*8(%0)\n"
      "mov %%rbp, 6*8(%0)\n"
      "mov %%rsp, 7*8(%0)\n"
      "mov %%r12, 12*8(%0)\n"
      "mov %%r13, 13*8(%0)\n"
      "mov %%r14, 14*8(%0)\n"
      "mov %%r15, 15*8(%0)\n"
      "lea 0(%%rip), %%rax\n"
      "mov %%rax, 16*8(%0)\n"
      :
      : "D"(registers.value)
      : "rax", "memory");
  registers.known = Registers::kEssential | 1U << 3 | 0xfU << 12;
  // The pc follows an instruction of this function, as a return address does.
  registers.pc_is_exact = false;
}

[[gnu::always_inline]] inline uint64_t CurrentStackPointer() {
  uint64_t sp = 0;
  asm volatile("mov %%rsp, %0" : "=r"(sp));
  return sp;
}

// Makes a signal handler return into `function`, which must not return, on the
// stack below `sp`.
inline void ResumeAt(ucontext_t& context, void (*function)(), uint64_t sp) {
  greg_t* saved = context.uc_mcontext.gregs;
  saved[REG_RIP] = reinterpret_cast<greg_t>(function);
  // As a call would leave it.
  saved[REG_RSP] = static_cast<greg_t>((sp & ~uint64_t{15}) - 8);
}

// Whether `code` ends in a call of a named function, direct or through the GOT.
inline bool EndsInCall(const uint8_t (&code)[6]) {
  return code[1] == 0xe8 || (code[0] == 0xff && code[1] == 0x15);
}

inline Registers InterruptedRegisters(const ucontext_t& context) {
  // In the order of their DWARF numbers.
  constexpr int kSaved[kRegisterCount] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
      REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  Registers registers{};
  for (size_t number = 0; number < kRegisterCount; ++number) {
    registers.Set(number, context.uc_mcontext.gregs[kSaved[number]]);
  }
  registers.pc_is_exact = true;
  return registers;
}

// For a page fault. Nothing if the kernel does not say.
inline std::optional<bool> FaultWasWrite(const ucontext_t& context) {
  return (context.uc_mcontext.gregs[REG_ERR] & 2) != 0;
}

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_REGISTERS_X86_64_H_
