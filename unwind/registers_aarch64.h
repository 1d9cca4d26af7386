// What unwind/registers_x86_64.h has, for aarch64. That file says what each
// part is for.

#ifndef HEAPSIFT_UNWIND_REGISTERS_AARCH64_H_
#define HEAPSIFT_UNWIND_REGISTERS_AARCH64_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace heapsift {

// DWARF register numbers.
inline constexpr size_t kFramePointer = 29;
inline constexpr size_t kLinkRegister = 30;
inline constexpr size_t kStackPointer = 31;
inline constexpr size_t kProgramCounter = 32;
inline constexpr size_t kRegisterCount = 33;

inline constexpr bool kHasLinkRegister = true;
inline constexpr size_t kInstructionSpacing = 4;

struct Registers {
  static constexpr uint64_t kEssential = uint64_t{1} << kFramePointer |
                                         uint64_t{1} << kStackPointer |
                                         uint64_t{1} << kProgramCounter;

  bool Has(uint64_t number) const {
    return number < kRegisterCount && (known >> number & 1) != 0;
  }
  void Set(size_t number, uint64_t new_value) {
    value[number] = new_value;
    known |= uint64_t{1} << number;
  }

  uint64_t fp() const { return value[kFramePointer]; }
  uint64_t sp() const { return value[kStackPointer]; }
  uint64_t pc() const { return value[kProgramCounter]; }
  uint64_t address() const { return pc() - (pc_is_exact ? 0 : 1); }

  void SetCaller(uint64_t return_address, uint64_t sp, uint64_t fp) {
    value[kProgramCounter] = return_address;
    value[kStackPointer] = sp;
    value[kFramePointer] = fp;
    known = kEssential;
    pc_is_exact = false;
  }

  uint64_t value[kRegisterCount];
  uint64_t known;
  bool pc_is_exact;
};

// Clears the signature that pointer authentication puts in a return address.
// Its width depends on the kernel, so ask xpaclri, which is hint 7 and does
// nothing on older CPUs. It fills the field with copies of bit 55.
inline uint64_t ReturnAddressMask() {
  register uint64_t x30 asm("x30") = ~(uint64_t{1} << 55);
  asm("hint 7" : "+r"(x30));
  return x30;
}

[[gnu::always_inline]] inline void CaptureRegisters(Registers& registers) {
  // Using x30 makes the function save its return address before this point.
  asm volatile(
      "stp x19, x20, [%0, 19*8]\n"
      "stp x21, x22, [%0, 21*8]\n"
      "stp x23, x24, [%0, 23*8]\n"
      "stp x25, x26, [%0, 25*8]\n"
      "stp x27, x28, [%0, 27*8]\n"
      "str x29, [%0, 29*8]\n"
      "mov x16, sp\n"
      "adr x30, . + 4\n"
      "stp x16, x30, [%0, 31*8]\n"
      :
      : "r"(registers.value)
      : "x16", "x30", "memory");
  registers.known = Registers::kEssential | uint64_t{0x3ff} << 19;
  registers.pc_is_exact = false;
}

[[gnu::always_inline]] inline uint64_t CurrentStackPointer() {
  uint64_t sp = 0;
  asm volatile("mov %0, sp" : "=r"(sp));
  return sp;
}

inline void ResumeAt(ucontext_t& context, void (*function)(), uint64_t sp) {
  // Set if the fault was at the target of an indirect branch.
  constexpr uint64_t kBranchType = 3 << 10;
  context.uc_mcontext.pstate &= ~kBranchType;
  context.uc_mcontext.pc = reinterpret_cast<uint64_t>(function);
  context.uc_mcontext.sp = sp & ~uint64_t{15};
}

// By bl, or through the GOT by blr.
inline bool EndsInCall(const uint8_t (&code)[6]) {
  uint32_t last = 0;
  memcpy(&last, code + sizeof code - sizeof last, sizeof last);
  return last >> 26 == 0x25 || (last & 0xfffffc1f) == 0xd63f0000;
}

inline Registers InterruptedRegisters(const ucontext_t& context) {
  Registers registers{};
  for (size_t number = 0; number <= kLinkRegister; ++number) {
    registers.Set(number, context.uc_mcontext.regs[number]);
  }
  registers.Set(kStackPointer, context.uc_mcontext.sp);
  registers.Set(kProgramCounter, context.uc_mcontext.pc);
  registers.pc_is_exact = true;
  return registers;
}

// From the record of the exception syndrome, which old kernels and emulators
// leave out.
inline std::optional<bool> FaultWasWrite(const ucontext_t& context) {
  constexpr uint32_t kSyndromeMagic = 0x45535201;
  constexpr uint64_t kWriteNotRead = 1 << 6;
  struct {
    uint32_t magic;
    uint32_t size;
    uint64_t syndrome;
  } record{};
  const auto& records = context.uc_mcontext.__reserved;
  for (size_t at = 0; at + sizeof record <= sizeof records; at += record.size) {
    memcpy(&record, records + at, sizeof record);
    if (record.magic == kSyndromeMagic) {
      return (record.syndrome & kWriteNotRead) != 0;
    }
    if (record.size == 0) break;
  }
  return std::nullopt;
}

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_REGISTERS_AARCH64_H_
