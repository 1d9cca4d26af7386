#include "profiler/names/elf_file.h"

#include <algorithm>
#include <cstring>

#include "unwind/memory.h"
#include "unwind/module_image.h"

namespace heapsift {

ElfFile::ElfFile(const ByteSource& source) : source_(source) {
  if (!source.ReadObject(0, header_) ||
      memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0 ||
      header_.e_ident[EI_CLASS] != ELFCLASS64) {
    header_ = {};
  }
  const size_t count = std::min<size_t>(header_.e_shnum, kCachedSections);
  if (count != 0 &&
      source.Read(header_.e_shoff, sections_, count * sizeof(Elf64_Shdr))) {
    cached_count_ = count;
  }
  Elf64_Shdr section;
  for (size_t i = 0; i < header_.e_shnum && ReadSection(i, section); ++i) {
    if (section.sh_type == SHT_SYMTAB ||
        (section.sh_type == SHT_DYNSYM && !has_full_symbol_table())) {
      symbols_ = section;
    }
  }
  if (!ReadSection(symbols_.sh_link, strings_) ||
      strings_.sh_type != SHT_STRTAB) {
    symbols_ = {};
  }
}

bool ElfFile::ReadSection(uint64_t index, Elf64_Shdr& section) const {
  if (index < cached_count_) {
    section = sections_[index];
    return true;
  }
  return index < header_.e_shnum &&
         source_.ReadObject(header_.e_shoff + index * sizeof section, section);
}

ElfFile::ElfFile(const ByteSource& memory, uint64_t bias,
                 std::string_view build_id)
    : source_(memory) {
  Elf64_Ehdr header{};
  if (build_id.empty() || !memory.ReadObject(bias, header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return;
  bool is_same = false;
  uint64_t dynamic = 0;
  Elf64_Phdr segment{};
  for (size_t i = 0;
       i < header.e_phnum &&
       memory.ReadObject(bias + header.e_phoff + i * sizeof segment, segment);
       ++i) {
    if (segment.p_type == PT_DYNAMIC) dynamic = bias + segment.p_vaddr;
    is_same |= segment.p_type == PT_NOTE &&
               NotesHave(bias + segment.p_vaddr, segment.p_memsz,
                         segment.p_align, build_id);
  }
  if (is_same && dynamic != 0) FindLoadedSymbols(dynamic, bias);
}

// Nothing gives the length of the symbol table, but another table follows it.
void ElfFile::FindLoadedSymbols(uint64_t dynamic, uint64_t bias) {
  constexpr size_t kMostEntries = 1024;
  constexpr uint64_t kLongestTable = 64 << 20;
  const auto for_each_entry = [&](auto visit) {
    Elf64_Dyn entry{};
    for (size_t i = 0; i < kMostEntries &&
                       source_.ReadObject(dynamic + i * sizeof entry, entry) &&
                       entry.d_tag != DT_NULL;
         ++i) {
      // glibc's loader has added the bias, and musl's has not.
      visit(entry, entry.d_un.d_ptr + (entry.d_un.d_ptr < bias ? bias : 0));
    }
  };
  for_each_entry([&](const Elf64_Dyn& entry, uint64_t address) {
    if (entry.d_tag == DT_SYMTAB) symbols_.sh_offset = address;
    if (entry.d_tag == DT_STRTAB) strings_.sh_offset = address;
    if (entry.d_tag == DT_STRSZ) strings_.sh_size = entry.d_un.d_val;
  });
  uint64_t size = kLongestTable;
  for_each_entry([&](const Elf64_Dyn& entry, uint64_t address) {
    for (const int64_t tag :
         {DT_STRTAB, DT_VERSYM, DT_VERNEED, DT_VERDEF, DT_HASH, DT_GNU_HASH}) {
      if (entry.d_tag == tag && address > symbols_.sh_offset)
        size = std::min(size, address - symbols_.sh_offset);
    }
  });
  if (size < kLongestTable) symbols_.sh_size = size;
}

bool ElfFile::NotesHave(uint64_t offset, uint64_t size, uint64_t alignment,
                        std::string_view build_id) const {
  alignas(8) char notes[1024];
  size = std::min<uint64_t>(size, sizeof notes);
  if (!source_.Read(offset, notes, size)) return false;
  const auto start = reinterpret_cast<uint64_t>(notes);
  BoundedMemory memory({start, start + size});
  const AddressRange id = FindBuildId(memory, memory.window(), alignment);
  return id.begin != id.end &&
         build_id ==
             std::string_view(notes + (id.begin - start), id.end - id.begin);
}

bool ElfFile::HasBuildId(std::string_view build_id) const {
  Elf64_Shdr section;
  for (size_t i = 0; ReadSection(i, section); ++i) {
    if (section.sh_type == SHT_NOTE &&
        NotesHave(section.sh_offset, section.sh_size, section.sh_addralign,
                  build_id))
      return true;
  }
  return false;
}

void ElfFile::ForEachFunction(
    absl::FunctionRef<void(const Elf64_Sym&)> visit) const {
  constexpr uint64_t kBatch = 768;
  Elf64_Sym batch[kBatch];
  const uint64_t total = symbols_.sh_size / sizeof(Elf64_Sym);
  for (uint64_t first = 0; first < total; first += kBatch) {
    const size_t count = std::min(kBatch, total - first);
    if (!source_.Read(symbols_.sh_offset + first * sizeof(Elf64_Sym), batch,
                      count * sizeof(Elf64_Sym))) {
      return;
    }
    for (size_t i = 0; i < count; ++i) {
      const Elf64_Sym& symbol = batch[i];
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_size != 0 &&
          symbol.st_shndx != SHN_UNDEF) {
        visit(symbol);
      }
    }
  }
}

void ElfFile::AppendName(const Elf64_Sym& symbol, Text& out) const {
  char piece[256];
  for (uint64_t at = symbol.st_name; at < strings_.sh_size && !out.overflowed();
       at += sizeof piece) {
    const size_t size = std::min<uint64_t>(sizeof piece, strings_.sh_size - at);
    if (!source_.Read(strings_.sh_offset + at, piece, size)) return;
    const char* end = std::find_if(
        piece, piece + size, [](char c) { return c == '\0' || c == '@'; });
    out.Append(std::string_view(piece, end - piece));
    if (end != piece + size) return;
  }
}

}  // namespace heapsift
