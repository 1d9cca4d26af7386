#ifndef HEAPSIFT_UNWIND_DWARF_ROW_STEP_H_
#define HEAPSIFT_UNWIND_DWARF_ROW_STEP_H_

#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/dwarf/dwarf_expression.h"
#include "unwind/memory.h"
#include "unwind/registers.h"

namespace heapsift {

// Computes the caller's registers from a row. It fails only over the stack
// pointer and the return address: other registers just become unknown.
Evaluation::Status StepByRow(const Row& row, Memory& tables, Memory& stack,
                             const Registers& callee, Registers& caller);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_DWARF_ROW_STEP_H_
