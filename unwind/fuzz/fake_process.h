// The address space that unwinding inputs describe. It lies below 2 GiB, where
// four-byte pointers reach and ASan keeps nothing.

#ifndef HEAPSIFT_UNWIND_FUZZ_FAKE_PROCESS_H_
#define HEAPSIFT_UNWIND_FUZZ_FAKE_PROCESS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/arch.h"
#include "unwind/memory.h"
#include "unwind/registers.h"

namespace heapsift::fuzz {

inline constexpr uint64_t kWord = sizeof(uint64_t);
inline constexpr uint64_t kCode = 0x10000000;  // Never read.
inline constexpr uint64_t kTables = 0x40000000;
inline constexpr AddressRange kStack = {0x50000000, 0x50000000 + kPageSize};
// As a fiber or a signal handler has.
inline constexpr AddressRange kOtherStack = {kStack.begin - 4 * kPageSize,
                                             kStack.end - 4 * kPageSize};

// Places `bytes` at kTables.
BoundedMemory LoadTables(std::string_view bytes);

// Fills both stacks with `words`, from the top down, and zeroes the rest.
void LoadStacks(std::string_view words);

// Reads either stack, with a window on one at a time.
class StackMemory final : public Memory {
 public:
  explicit StackMemory(AddressRange window = kStack) : Memory(window) {}

 private:
  bool MoveWindow(uint64_t address, size_t size) override;
};

// The registers in the mask `also_known` point into the stack.
Registers MakeRegisters(uint64_t pc, uint64_t sp, uint64_t fp,
                        uint16_t also_known);

}  // namespace heapsift::fuzz

#endif  // HEAPSIFT_UNWIND_FUZZ_FAKE_PROCESS_H_
