// Finds a frame's rule by reading its machine code, for a C library that has
// neither unwind tables nor frame pointers, as musl has not.

#ifndef HEAPSIFT_UNWIND_WALK_CODE_SCAN_H_
#define HEAPSIFT_UNWIND_WALK_CODE_SCAN_H_

#include <cstdint>

#include "absl/types/span.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/memory.h"

namespace heapsift {

// On aarch64, compilers keep frame pointers in such a library.
#if defined(__x86_64__)
inline constexpr bool kScansCode = true;
#else
inline constexpr bool kScansCode = false;
#endif

// `exits` are the functions that end a thread or the process: a frame that
// calls through a pointer and then calls one of those is the outermost. False
// if no row can be checked. It needs a roomy stack.
bool RowFromCode(Memory& code, uint64_t address,
                 absl::Span<const uint64_t> exits, Row& row);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_CODE_SCAN_H_
