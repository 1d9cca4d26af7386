#ifndef HEAPSIFT_BASE_ARCH_X86_64_H_
#define HEAPSIFT_BASE_ARCH_X86_64_H_

#include <linux/audit.h>

#include <cstddef>
#include <cstdint>

namespace heapsift {

// Where the descriptor that a pthread_t points to has the kernel's id.
inline constexpr uintptr_t kThreadIdOffsetInGlibc = 720;
inline constexpr uintptr_t kThreadIdOffsetInMusl = 48;

// The smallest page, and so the granule of probes.
inline constexpr size_t kPageSize = 4096;
inline constexpr size_t kLargestPageSize = kPageSize;
// The running kernel's page, which lies between the two.
constexpr size_t RealPageSize() { return kPageSize; }

// How a seccomp filter names this architecture.
inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;

inline intptr_t RawSyscall(intptr_t number, intptr_t a = 0, intptr_t b = 0,
                           intptr_t c = 0, intptr_t d = 0, intptr_t e = 0,
                           intptr_t f = 0) {
  register intptr_t r10 asm("r10") = d;
  register intptr_t r8 asm("r8") = e;
  register intptr_t r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

// The address of glibc's descriptor for this thread.
inline uintptr_t ThreadPointer() {
  uintptr_t pointer = 0;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}
inline constexpr bool kTlsFollowsThreadPointer = false;

// The same for every pointer to one byte.
inline uintptr_t UntaggedAddress(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// Returns the function that an STT_GNU_IFUNC symbol stands for.
inline void* CallIfuncResolver(uintptr_t resolver) {
  return reinterpret_cast<void* (*)()>(resolver)();
}

inline void CpuRelax() { __builtin_ia32_pause(); }

// Shields floating-point work from the host's traps and rounding mode, and the
// host's exception flags from that work.
class ScopedDefaultFloatingPoint {
 public:
  ScopedDefaultFloatingPoint() {
    asm volatile("stmxcsr %0" : "=m"(saved_) : : "memory");
    // Most programs have raised the inexact flag and changed nothing else.
    if (!IsHarmless()) Load(kDefault);
  }
  ScopedDefaultFloatingPoint(const ScopedDefaultFloatingPoint&) = delete;
  ScopedDefaultFloatingPoint& operator=(const ScopedDefaultFloatingPoint&) =
      delete;
  ~ScopedDefaultFloatingPoint() {
    if (!IsHarmless()) Load(saved_);
  }

 private:
  // All traps masked, and the inexact flag, the only one we raise, set.
  static constexpr uint32_t kDefault = 0x1fa0;
  static constexpr uint32_t kOtherFlags = 0x1f;

  bool IsHarmless() const { return (saved_ & ~kOtherFlags) == kDefault; }
  static void Load(uint32_t state) {
    asm volatile("ldmxcsr %0" : : "m"(state) : "memory");
  }

  uint32_t saved_ = 0;
};

// Subtracts `amount`, wrapping, and returns whether it was at least `counter`,
// or `counter` had wrapped already. Compilers spend twice the instructions on
// it.
[[gnu::always_inline]] inline bool SubtractReachesZero(uint64_t& counter,
                                                       uint64_t amount) {
  asm goto(
      "sub %1, %0\n"
      "jbe %l[reached]\n"
      "js %l[reached]"
      :  // GCC before 14 miscompiles an asm goto that has outputs.
      : "m"(counter), "r"(amount)
      : "cc", "memory"
      : reached);
  return false;
reached:
  return true;
}

// Whether table[(key * kFactor) >> (table % 32)] is non-zero, in 32-bit
// arithmetic. Compilers split the multiplication and the comparison.
template <uint32_t kFactor>
[[gnu::always_inline]] inline bool HashedByteIsSet(const uint8_t* table,
                                                   uint32_t key) {
  bool set = false;
  uint64_t index = 0;
  asm volatile(
      "imul %4, %3, %k1\n"
      "shr %%cl, %k1\n"
      "cmpb $0, (%2, %1)"
      : "=@ccne"(set), "=&r"(index)
      : "c"(table), "r"(key), "i"(kFactor));
  return set;
}

// Calls `function(argument)` with the stack pointer at `top`.
extern "C" void HeapsiftCallOnStack(void* argument, void (*function)(void*),
                                    void* top);

// Instructions that do nothing, unless valgrind runs them. Then it answers.
inline uint64_t AskValgrind(uint64_t request, uint64_t a = 0, uint64_t b = 0) {
  const uint64_t words[6] = {request, a, b};
  uint64_t answer = 0;
  asm volatile(
      "rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi\n"
      "xchg %%rbx, %%rbx"
      : "+d"(answer)
      : "a"(words)
      : "cc", "memory");
  return answer;
}

}  // namespace heapsift

// Defines the exported function `name`, which jumps to the function that the C
// function `choose` returns for its first argument. Its integer arguments and
// its caller's stack stay as they are. A compiler's tail call would store those
// on the stack again, over whatever a variadic function's caller keeps there.
#define HEAPSIFT_DEFINE_DISPATCHER(name, choose)      \
  asm(".pushsection .text\n"                          \
      ".globl " #name                                 \
      "\n"                                            \
      ".type " #name ", @function\n" #name            \
      ":\n"                                           \
      ".cfi_startproc\n"                              \
      "endbr64\n"                                     \
      ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax\n" \
      "push %\\saved\n"                               \
      ".cfi_adjust_cfa_offset 8\n"                    \
      ".endr\n"                                       \
      "call " #choose                                 \
      "\n"                                            \
      "mov %rax, %r11\n"                              \
      ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi\n" \
      "pop %\\saved\n"                                \
      ".cfi_adjust_cfa_offset -8\n"                   \
      ".endr\n"                                       \
      "jmp *%r11\n"                                   \
      ".cfi_endproc\n"                                \
      ".size " #name ", . - " #name                   \
      "\n"                                            \
      ".popsection")

#endif  // HEAPSIFT_BASE_ARCH_X86_64_H_
