#include "base/arch_aarch64.h"

#include <sys/auxv.h>

#include <atomic>

namespace heapsift {

size_t RealPageSize() {
  static constinit std::atomic<size_t> known = 0;
  size_t size = known.load(std::memory_order_relaxed);
  if (size == 0) [[unlikely]] {
    size = getauxval(AT_PAGESZ);
    known.store(size, std::memory_order_relaxed);
  }
  return size;
}

// As glibc's loader calls it. The flag says that there is a second argument,
// whose first word is its size.
void* CallIfuncResolver(uintptr_t resolver) {
  constexpr uint64_t kHasSecondArgument = uint64_t{1} << 62;
  const uint64_t features[3] = {sizeof features, getauxval(AT_HWCAP),
                                getauxval(AT_HWCAP2)};
  return reinterpret_cast<void* (*)(uint64_t, const uint64_t*)>(resolver)(
      features[1] | kHasSecondArgument, features);
}

}  // namespace heapsift

// Hint 25 is paciasp, which is also a landing pad, and 29 is autiasp.
asm(R"(
  .pushsection .text
  .balign 4
  .globl HeapsiftCallOnStack
  .hidden HeapsiftCallOnStack
  .type HeapsiftCallOnStack, %function
HeapsiftCallOnStack:
  .cfi_startproc
  hint 25
  .cfi_negate_ra_state
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  hint 29
  .cfi_negate_ra_state
  ret
  .cfi_endproc
  .size HeapsiftCallOnStack, .-HeapsiftCallOnStack
  .popsection
)");
