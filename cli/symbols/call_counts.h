// Counts the functions of a module that call each other one, in its machine
// code. Unlike the callers in a profile, these do not depend on what was
// sampled. It needs no symbols, since the unwind tables say where each function
// starts.

#ifndef HEAPSIFT_CLI_SYMBOLS_CALL_COUNTS_H_
#define HEAPSIFT_CLI_SYMBOLS_CALL_COUNTS_H_

#include <libelf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace heapsift::cli {

class CallCounts {
 public:
  // Sees only direct calls, and so none through a pointer or the PLT.
  CallCounts(Elf* elf, const File& file);

  // Of the function that holds `address`, which is as the file has it.
  uint32_t CallersOf(uint64_t address) const;

 private:
  struct Function {
    uint64_t start = 0;
    uint32_t callers = 0;
    uint32_t last_caller = UINT32_MAX;
  };

  void ReadStarts(const File& file, uint64_t offset, uint64_t address,
                  uint64_t size);
  void Scan(std::string_view code, uint64_t address, int machine);
  // The position of the last function that starts at or before `address`.
  std::optional<uint32_t> Holding(uint64_t address) const;
  void CountCall(uint64_t from, uint64_t to);

  std::vector<Function> functions_;  // By address.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_CALL_COUNTS_H_
