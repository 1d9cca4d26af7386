// Rows for the signal trampoline and the linker's PLT entries, which on aarch64
// have no usable unwind tables. Defined only if kHasLinkRegister.

#ifndef HEAPSIFT_UNWIND_WALK_TRAMPOLINES_H_
#define HEAPSIFT_UNWIND_WALK_TRAMPOLINES_H_

#include <cstdint>
#include <optional>

#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/memory.h"

namespace heapsift {

// These take an address as Registers::address gives it.
bool IsSignalTrampoline(Memory& code, uint64_t address);
// False if `address` is not in a PLT entry.
bool DescribePltEntry(Memory& code, uint64_t address, Row& row);

const Row& SignalTrampolineRow();

// The stack pointer of the trampoline's frame, if `fp` points to the frame
// record that the kernel puts above a signal's context. It is at least `sp`.
std::optional<uint64_t> FindSignalFrame(Memory& stack, uint64_t sp,
                                        uint64_t fp);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_TRAMPOLINES_H_
