// Evaluates the DWARF expressions that call frame information may contain.

#ifndef HEAPSIFT_UNWIND_DWARF_DWARF_EXPRESSION_H_
#define HEAPSIFT_UNWIND_DWARF_DWARF_EXPRESSION_H_

#include <cstdint>
#include <optional>

#include "unwind/memory.h"
#include "unwind/registers.h"

namespace heapsift {

struct Evaluation {
  enum Status : uint8_t { kOk, kMalformed, kUnreadable, kUnknownRegister };

  Status status;
  uint64_t value = 0;
};

// `code` is read through `tables`, and what it dereferences through `stack`.
Evaluation EvaluateExpression(Memory& tables, AddressRange code,
                              const Registers& registers, Memory& stack,
                              std::optional<uint64_t> initial_value);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_DWARF_DWARF_EXPRESSION_H_
