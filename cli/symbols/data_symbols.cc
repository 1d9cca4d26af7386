#include "cli/symbols/data_symbols.h"

#include <gelf.h>

#include <algorithm>
#include <utility>

namespace heapsift::cli {

DataSymbols::DataSymbols(std::shared_ptr<ModuleFiles> files)
    : files_(std::move(files)) {
  if (files_ == nullptr) return;
  for (const CheckedElf* file : {files_->binary(), files_->debug_file()}) {
    Elf* elf = file != nullptr ? file->elf() : nullptr;
    GElf_Ehdr file_header;
    if (gelf_getehdr(elf, &file_header) == nullptr) continue;
    for (Elf_Scn* section = nullptr;
         (section = elf_nextscn(elf, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
        AddSymbols(elf, section, header.sh_link);
      if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC) != 0)
        AddCopies(section);
    }
  }
  // Of the aliases at one address, the last is taken, and that is the plainest.
  std::ranges::sort(symbols_, {}, [](const Symbol& symbol) {
    return std::pair(symbol.range.start, ~symbol.name.size());
  });
  std::ranges::sort(copies_);
}

void DataSymbols::AddSymbols(Elf* elf, Elf_Scn* table, size_t strings) {
  Elf_Data* data = elf_getdata(table, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT ||
        symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0)
      continue;
    const char* text = elf_strptr(elf, strings, symbol.st_name);
    if (text == nullptr || *text == '\0') continue;
    const std::string_view name = text;
    symbols_.push_back({Range::Of(symbol.st_value, symbol.st_size),
                        name.substr(0, name.find('@'))});
  }
}

void DataSymbols::AddCopies(Elf_Scn* relocations) {
  Elf_Data* data = elf_getdata(relocations, nullptr);
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(data, i, &relocation) != nullptr; ++i) {
    const uint64_t type = GELF_R_TYPE(relocation.r_info);
    if (type == R_X86_64_COPY || type == R_AARCH64_COPY)
      copies_.push_back(relocation.r_offset);
  }
}

const DataSymbols::Symbol* DataSymbols::At(uint64_t address) const {
  const auto after = std::ranges::partition_point(
      symbols_,
      [&](const Symbol& symbol) { return symbol.range.start <= address; });
  return after != symbols_.begin() && after[-1].range.Holds(address)
             ? &after[-1]
             : nullptr;
}

uint64_t DataSymbols::AddressOf(std::string_view name) const {
  const auto symbol = std::ranges::find(symbols_, name, &Symbol::name);
  return symbol != symbols_.end() ? symbol->range.start : 0;
}

bool DataSymbols::IsCopied(uint64_t address) const {
  const Symbol* symbol = At(address);
  return symbol != nullptr &&
         std::ranges::binary_search(copies_, symbol->range.start);
}

bool DataSymbols::Read(uint64_t address, void* out, size_t size) const {
  const CheckedElf* file = files_ != nullptr ? files_->binary() : nullptr;
  GElf_Phdr segment;
  for (int i = 0;
       file != nullptr && gelf_getphdr(file->elf(), i, &segment) != nullptr;
       ++i) {
    const Range range = Range::Of(segment.p_vaddr, segment.p_filesz);
    if (segment.p_type == PT_LOAD && range.Holds(address)) {
      return std::cmp_equal(
          file->file().ReadSome(segment.p_offset + (address - range.start), out,
                                size),
          size);
    }
  }
  return false;
}

}  // namespace heapsift::cli
