#include "cli/symbols/imported_calls.h"

#include <gelf.h>

#include <cstddef>
#include <cstring>
#include <string_view>

namespace heapsift::cli {
namespace {

int32_t WordOfCode(CodeReader read, uint64_t address) {
  int32_t word = 0;
  std::memcpy(&word, read(address, sizeof word).data(), sizeof word);
  return word;
}

// Each offset is from the end of its instruction.
std::optional<uint64_t> SlotOfX86Call(uint64_t return_address,
                                      CodeReader read) {
  const uint64_t target = return_address + WordOfCode(read, return_address - 4);
  const std::string opcode = read(return_address - 6, 2);
  if (opcode == "\xff\x15") return target;  // call *slot(%rip)
  if (opcode[1] != '\xe8') return std::nullopt;
  uint64_t at = target;
  const auto skip = [&](std::string_view bytes) {
    const bool found = read(at, bytes.size()) == bytes;
    if (found) at += bytes.size();
    return found;
  };
  skip("\xf3\x0f\x1e\xfa");                    // endbr64
  if (skip("\x41\xbb")) at += 4;               // mold's mov $index, %r11d
  skip("\xf2");                                // bnd
  if (!skip("\xff\x25")) return std::nullopt;  // jmp *slot(%rip)
  return at + 4 + WordOfCode(read, at);
}

std::optional<uint64_t> SlotOfArmCall(uint64_t return_address,
                                      CodeReader read) {
  constexpr uint32_t kLandingPad = 0xd503245f;  // bti c
  const auto word_at = [&](uint64_t address) {
    return static_cast<uint32_t>(WordOfCode(read, address));
  };
  const uint32_t call = word_at(return_address - 4);
  if (call >> 26 != 0b100101) return std::nullopt;  // bl
  uint64_t at = return_address - 4 + (static_cast<int32_t>(call << 6) >> 4);
  if (word_at(at) == kLandingPad) at += 4;
  const uint32_t page = word_at(at);      // adrp x16, slot
  const uint32_t load = word_at(at + 4);  // ldr x17, [x16, :lo12:slot]
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
    return std::nullopt;
  const int64_t pages =
      int64_t{static_cast<int32_t>(page << 8) >> 13} * 4 + (page >> 29 & 3);
  return (at & ~uint64_t{0xfff}) + pages * 0x1000 + (load >> 10 & 0xfff) * 8;
}

}  // namespace

std::optional<uint64_t> SlotOfCall(int machine, uint64_t return_address,
                                   CodeReader read) {
  if (machine == EM_X86_64) return SlotOfX86Call(return_address, read);
  if (machine == EM_AARCH64) return SlotOfArmCall(return_address, read);
  return std::nullopt;
}

ImportedCalls::ImportedCalls(Elf* elf, const File& file)
    : elf_(elf), file_(file) {
  for (Elf_Scn* section = nullptr;
       (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr &&
        header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC) != 0) {
      ReadRelocations(section, header.sh_link);
    }
  }
}

void ImportedCalls::ReadRelocations(Elf_Scn* section, size_t symbol_section) {
  Elf_Scn* table = elf_getscn(elf_, symbol_section);
  GElf_Shdr header;
  if (gelf_getshdr(table, &header) == nullptr) return;
  Elf_Data* relocations = elf_getdata(section, nullptr);
  Elf_Data* symbols = elf_getdata(table, nullptr);
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
    // Other slots are variables, which may point elsewhere by now.
    const uint64_t type = GELF_R_TYPE(relocation.r_info);
    const bool is_of_got =
        type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
        type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
    GElf_Sym symbol;
    if (!is_of_got ||
        gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)),
                    &symbol) == nullptr) {
      continue;
    }
    if (const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name))
      symbols_by_slot_[relocation.r_offset] = name;
  }
}

std::string ImportedCalls::ReadCode(uint64_t address, size_t size) const {
  std::string code(size, '\0');
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    const uint64_t offset = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
      file_.ReadSome(segment.p_offset + offset, code.data(), size);
  }
  return code;
}

std::string ImportedCalls::CalleeBefore(uint64_t return_address) const {
  GElf_Ehdr header;
  if (gelf_getehdr(elf_, &header) == nullptr) return "";
  const std::optional<uint64_t> slot = SlotOfCall(
      header.e_machine, return_address, [this](uint64_t address, size_t size) {
        return ReadCode(address, size);
      });
  const auto found =
      slot ? symbols_by_slot_.find(*slot) : symbols_by_slot_.end();
  return found != symbols_by_slot_.end() ? found->second : "";
}

}  // namespace heapsift::cli
