#ifndef HEAPSIFT_BASE_ARCH_X86_64_H_
#define HEAPSIFT_BASE_ARCH_X86_64_H_

#include <cstddef>
#include <cstdint>

namespace heapsift {

inline constexpr size_t kPageSize = 4096;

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

inline void CpuRelax() { __builtin_ia32_pause(); }

// Subtracts `amount`, wrapping, and returns whether it was at least `counter`.
// Compilers spend five instructions on what takes one and a branch.
[[gnu::always_inline]] inline bool SubtractReachesZero(uint64_t& counter,
                                                       uint64_t amount) {
  bool reached = false;
  asm("sub %2, %0" : "+m"(counter), "=@ccbe"(reached) : "r"(amount));
  return reached;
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

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_ARCH_X86_64_H_
