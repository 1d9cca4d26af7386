// Writes small ELF files.

#ifndef HEAPSIFT_PROFILER_FUZZ_ELF_BUILDER_H_
#define HEAPSIFT_PROFILER_FUZZ_ELF_BUILDER_H_

#include <elf.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heapsift::fuzz {

inline constexpr std::string_view kBuildId = "twenty-byte build id";

struct Symbol {
  std::string name;
  uint64_t address;
  uint64_t size;
  uint8_t type = STT_FUNC;
  bool defined = true;
};

struct SymbolTable {
  uint32_t type;  // SHT_SYMTAB or SHT_DYNSYM.
  std::vector<Symbol> symbols;
};

// A file with kBuildId as its second note, and one segment that loads it all.
std::string BuildElf(const std::vector<SymbolTable>& tables,
                     uint64_t note_alignment = 4);

}  // namespace heapsift::fuzz

#endif  // HEAPSIFT_PROFILER_FUZZ_ELF_BUILDER_H_
