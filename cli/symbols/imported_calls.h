// Finds the function of another module that an instruction calls. A stack has
// no frame for the allocating function, so this is the only way to know it.

#ifndef HEAPSIFT_CLI_SYMBOLS_IMPORTED_CALLS_H_
#define HEAPSIFT_CLI_SYMBOLS_IMPORTED_CALLS_H_

#include <libelf.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/file.h"

namespace heapsift::cli {

// Gives `size` bytes of code, with zeros for any that are not there.
using CodeReader =
    absl::FunctionRef<std::string(uint64_t address, size_t size)>;

// The slot of the GOT through which the call that returns to `return_address`
// goes, directly or by the PLT. `machine` is as in an ELF header.
std::optional<uint64_t> SlotOfCall(int machine, uint64_t return_address,
                                   CodeReader read);

class ImportedCalls {
 public:
  // Both must outlive it.
  ImportedCalls(Elf* elf, const File& file);

  // The callee's symbol. Empty for a call within the module or by a pointer.
  // The address is as the file has it.
  std::string CalleeBefore(uint64_t return_address) const;

 private:
  void ReadRelocations(Elf_Scn* section, size_t symbol_section);
  std::string ReadCode(uint64_t address, size_t size) const;

  Elf* elf_;
  const File& file_;
  std::map<uint64_t, const char*> symbols_by_slot_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_IMPORTED_CALLS_H_
