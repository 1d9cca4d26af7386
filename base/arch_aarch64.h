// What base/arch_x86_64.h has, for aarch64. That file says what each part is
// for.

#ifndef HEAPSIFT_BASE_ARCH_AARCH64_H_
#define HEAPSIFT_BASE_ARCH_AARCH64_H_

#include <linux/audit.h>

#include <cstddef>
#include <cstdint>

namespace heapsift {

// Where the descriptor that a pthread_t points to has the kernel's id.
inline constexpr uintptr_t kThreadIdOffsetInGlibc = 208;
inline constexpr uintptr_t kThreadIdOffsetInMusl = 32;

inline constexpr size_t kPageSize = 4096;
inline constexpr size_t kLargestPageSize = 64 << 10;
size_t RealPageSize();

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_AARCH64;

inline intptr_t RawSyscall(intptr_t number, intptr_t a = 0, intptr_t b = 0,
                           intptr_t c = 0, intptr_t d = 0, intptr_t e = 0,
                           intptr_t f = 0) {
  register intptr_t x8 asm("x8") = number;
  register intptr_t x0 asm("x0") = a;
  register intptr_t x1 asm("x1") = b;
  register intptr_t x2 asm("x2") = c;
  register intptr_t x3 asm("x3") = d;
  register intptr_t x4 asm("x4") = e;
  register intptr_t x5 asm("x5") = f;
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
}

// libc's descriptor for this thread ends here, and static TLS follows.
inline uintptr_t ThreadPointer() {
  return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
}
inline constexpr bool kTlsFollowsThreadPointer = true;

// The CPU ignores a pointer's top byte, where allocators and programs keep
// tags.
inline uintptr_t UntaggedAddress(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) & ~uintptr_t{0} >> 8;
}

void* CallIfuncResolver(uintptr_t resolver);

// Most cores take `yield` for a no-op.
inline void CpuRelax() { asm volatile("isb"); }

class ScopedDefaultFloatingPoint {
 public:
  ScopedDefaultFloatingPoint() {
    asm volatile("mrs %0, fpcr\nmrs %1, fpsr"
                 : "=r"(control_), "=r"(status_)
                 :
                 : "memory");
    if (control_ != 0) SetControl(0);
  }
  ScopedDefaultFloatingPoint(const ScopedDefaultFloatingPoint&) = delete;
  ScopedDefaultFloatingPoint& operator=(const ScopedDefaultFloatingPoint&) =
      delete;
  ~ScopedDefaultFloatingPoint() {
    if (control_ != 0) SetControl(control_);
    if ((status_ & kInexact) == 0) {
      asm volatile("msr fpsr, %0" : : "r"(status_) : "memory");
    }
  }

 private:
  // The only flag that we raise. Most programs have raised it already.
  static constexpr uint64_t kInexact = 1 << 4;

  static void SetControl(uint64_t control) {
    asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
  }

  uint64_t control_ = 0;
  uint64_t status_ = 0;
};

[[gnu::always_inline]] inline bool SubtractReachesZero(uint64_t& counter,
                                                       uint64_t amount) {
  const uint64_t before = counter;
  counter = before - amount;
  return before <= amount || static_cast<int64_t>(before - amount) < 0;
}

template <uint32_t kFactor>
[[gnu::always_inline]] inline bool HashedByteIsSet(const uint8_t* table,
                                                   uint32_t key) {
  const uint32_t shift = reinterpret_cast<uintptr_t>(table) % 32;
  return __atomic_load_n(table + (key * kFactor >> shift), __ATOMIC_RELAXED) !=
         0;
}

extern "C" void HeapsiftCallOnStack(void* argument, void (*function)(void*),
                                    void* top);

// Instructions that do nothing, unless valgrind runs them. Then it answers.
inline uint64_t AskValgrind(uint64_t request, uint64_t a = 0, uint64_t b = 0) {
  const uint64_t words[6] = {request, a, b};
  register uint64_t answer asm("x3") = 0;
  register const uint64_t* question asm("x4") = words;
  asm volatile(
      "ror x12, x12, 3; ror x12, x12, 13; ror x12, x12, 51; ror x12, x12, 61\n"
      "orr x10, x10, x10"
      : "+r"(answer)
      : "r"(question)
      : "memory");
  return answer;
}

}  // namespace heapsift

// Hint 25 is paciasp, which is also a landing pad, and 29 is autiasp. A jump
// through x16 may land where a call may.
#define HEAPSIFT_DEFINE_DISPATCHER(name, choose) \
  asm(".pushsection .text\n"                     \
      ".balign 4\n"                              \
      ".globl " #name                            \
      "\n"                                       \
      ".type " #name ", %function\n" #name       \
      ":\n"                                      \
      ".cfi_startproc\n"                         \
      "hint 25\n"                                \
      ".cfi_negate_ra_state\n"                   \
      "stp x29, x30, [sp, -80]!\n"               \
      ".cfi_def_cfa_offset 80\n"                 \
      ".cfi_offset x29, -80\n"                   \
      ".cfi_offset x30, -72\n"                   \
      "mov x29, sp\n"                            \
      "stp x0, x1, [sp, 16]\n"                   \
      "stp x2, x3, [sp, 32]\n"                   \
      "stp x4, x5, [sp, 48]\n"                   \
      "stp x6, x7, [sp, 64]\n"                   \
      "bl " #choose                              \
      "\n"                                       \
      "mov x16, x0\n"                            \
      "ldp x0, x1, [sp, 16]\n"                   \
      "ldp x2, x3, [sp, 32]\n"                   \
      "ldp x4, x5, [sp, 48]\n"                   \
      "ldp x6, x7, [sp, 64]\n"                   \
      "ldp x29, x30, [sp], 80\n"                 \
      ".cfi_def_cfa_offset 0\n"                  \
      ".cfi_restore x29\n"                       \
      ".cfi_restore x30\n"                       \
      "hint 29\n"                                \
      ".cfi_negate_ra_state\n"                   \
      "br x16\n"                                 \
      ".cfi_endproc\n"                           \
      ".size " #name ", . - " #name              \
      "\n"                                       \
      ".popsection")

#endif  // HEAPSIFT_BASE_ARCH_AARCH64_H_
