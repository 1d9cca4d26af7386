#include "profiler/fuzz/elf_builder.h"

#include <cstring>

#include "base/align.h"
#include "base/arch.h"
#include "tests/fuzz/bytes.h"

namespace heapsift::fuzz {
namespace {

std::string Note(uint32_t type, std::string_view data, uint64_t alignment) {
  std::string note =
      BytesOf(Elf64_Nhdr{4, static_cast<uint32_t>(data.size()), type});
  note.append("GNU", 4).append(data);
  note.resize(RoundUp(note.size(), alignment));
  return note;
}

Elf64_Sym Entry(const Symbol& symbol, size_t name_offset) {
  Elf64_Sym entry{};
  entry.st_name = name_offset;
  entry.st_info = ELF64_ST_INFO(STB_GLOBAL, symbol.type);
  entry.st_shndx = symbol.defined ? 1 : SHN_UNDEF;
  entry.st_value = symbol.address;
  entry.st_size = symbol.size;
  return entry;
}

Elf64_Phdr Segment(uint32_t type, uint64_t offset, uint64_t size,
                   uint64_t alignment) {
  return {type, PF_R, offset, offset, offset, size, size, alignment};
}

}  // namespace

std::string BuildElf(const std::vector<SymbolTable>& tables,
                     uint64_t note_alignment) {
  constexpr size_t kHeadersSize = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
  std::string file(kHeadersSize, '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add_section = [&](uint32_t type, const std::string& contents) {
    Elf64_Shdr& section = sections.emplace_back();
    section.sh_type = type;
    section.sh_offset = file.size();
    section.sh_size = contents.size();
    file += contents;
    file.resize(RoundUp(file.size(), 8));
  };
  const std::string notes = Note(NT_GNU_ABI_TAG, "abi", note_alignment) +
                            Note(NT_GNU_BUILD_ID, kBuildId, note_alignment);
  add_section(SHT_NOTE, notes);
  sections.back().sh_addralign = note_alignment;
  for (const SymbolTable& table : tables) {
    std::string names(1, '\0');
    std::string entries = BytesOf(Elf64_Sym{});
    for (const Symbol& symbol : table.symbols) {
      entries += BytesOf(Entry(symbol, names.size()));
      names += symbol.name + '\0';
    }
    add_section(table.type, entries);
    sections.back().sh_link = sections.size();
    add_section(SHT_STRTAB, names);
  }

  Elf64_Ehdr header{};
  memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_phoff = sizeof header;
  header.e_phentsize = sizeof(Elf64_Phdr);
  header.e_phnum = 2;
  header.e_shoff = file.size();
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = sections.size();
  for (const Elf64_Shdr& section : sections) file += BytesOf(section);
  return file.replace(0, kHeadersSize,
                      BytesOf(header) +
                          BytesOf(Segment(PT_LOAD, 0, file.size(), kPageSize)) +
                          BytesOf(Segment(PT_NOTE, kHeadersSize, notes.size(),
                                          note_alignment)));
}

}  // namespace heapsift::fuzz
