// The variables and vtables of one module, from its symbol tables.

#ifndef HEAPSIFT_CLI_SYMBOLS_DATA_SYMBOLS_H_
#define HEAPSIFT_CLI_SYMBOLS_DATA_SYMBOLS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "cli/model/ranges.h"
#include "cli/symbols/module_files.h"

namespace heapsift::cli {

// Addresses are as in the file, without the bias.
class DataSymbols {
 public:
  struct Symbol {
    Range range;
    std::string_view name;  // Mangled, and untrusted.
  };

  // `files` may be null.
  explicit DataSymbols(std::shared_ptr<ModuleFiles> files);

  // Null if no symbol covers `address`.
  const Symbol* At(uint64_t address) const;
  // 0 if there is none of that name.
  uint64_t AddressOf(std::string_view name) const;
  // Whether it is in the executable's copy of a library's variable.
  bool IsCopied(uint64_t address) const;

  // What the file has there, before any relocation.
  bool Read(uint64_t address, void* out, size_t size) const;

 private:
  void AddSymbols(Elf* elf, Elf_Scn* table, size_t strings);
  void AddCopies(Elf_Scn* relocations);

  std::shared_ptr<ModuleFiles> files_;
  std::vector<Symbol> symbols_;   // By address.
  std::vector<uint64_t> copies_;  // In order.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_DATA_SYMBOLS_H_
