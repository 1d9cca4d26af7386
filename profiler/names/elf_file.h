#ifndef HEAPSIFT_PROFILER_NAMES_ELF_FILE_H_
#define HEAPSIFT_PROFILER_NAMES_ELF_FILE_H_

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/byte_source.h"
#include "base/text.h"

namespace heapsift {

// Reads the build id and function symbols of an untrusted ELF file, with no
// heap. A malformed file just has neither.
class ElfFile {
 public:
  explicit ElfFile(const ByteSource& source);

  // The exported functions of a shared library that is loaded at `bias` in
  // `memory`. It has none unless its build id is `build_id`.
  ElfFile(const ByteSource& memory, uint64_t bias, std::string_view build_id);

  bool HasBuildId(std::string_view build_id) const;

  // Whether it has .symtab, which unlike .dynsym names static functions.
  bool has_full_symbol_table() const { return symbols_.sh_type == SHT_SYMTAB; }

  // Visits every defined function that has a size.
  void ForEachFunction(absl::FunctionRef<void(const Elf64_Sym&)> visit) const;

  // Appends the name, without any @VERSION.
  void AppendName(const Elf64_Sym& symbol, Text& out) const;

 private:
  bool NotesHave(uint64_t offset, uint64_t size, uint64_t alignment,
                 std::string_view build_id) const;
  void FindLoadedSymbols(uint64_t dynamic, uint64_t bias);
  bool ReadSection(uint64_t index, Elf64_Shdr& section) const;

  const ByteSource& source_;
  Elf64_Ehdr header_{};
  // The first section headers, which are all of them in most files.
  static constexpr size_t kCachedSections = 48;
  Elf64_Shdr sections_[kCachedSections];
  size_t cached_count_ = 0;
  Elf64_Shdr symbols_{};
  Elf64_Shdr strings_{};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_NAMES_ELF_FILE_H_
