#include "unwind/module_image.h"

#include <algorithm>
#include <cstring>

#include "base/align.h"

namespace heapsift {

AddressRange FindBuildId(Memory& memory, AddressRange notes,
                         uint64_t alignment) {
  constexpr int kMostNotes = 256;
  alignment = alignment == 8 ? 8 : 4;
  uint64_t at = notes.begin;
  struct {
    Elf64_Nhdr header;
    char name[4];
  } note{};
  for (int i = 0; i < kMostNotes && notes.Contains(at, sizeof note) &&
                  memory.Read(at, note);
       ++i) {
    const uint64_t data =
        at + RoundUp(sizeof note.header + note.header.n_namesz, alignment);
    const size_t size = std::min<size_t>(note.header.n_descsz, kMaxBuildIdSize);
    if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == 4 &&
        memcmp(note.name, "GNU", 4) == 0 && notes.Contains(data, size) &&
        memory.CanRead(data, size)) {
      return {data, data + size};
    }
    at = data + RoundUp(note.header.n_descsz, alignment);
  }
  return {};
}

bool ModuleImage::ReadFromElfHeader(Memory& memory, uint64_t elf_header,
                                    uint64_t bias) {
  Elf64_Ehdr header;
  return memory.Read(elf_header, header) &&
         memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         ReadFromProgramHeaders(memory, elf_header + header.e_phoff,
                                header.e_phnum, bias);
}

bool ModuleImage::ReadFromProgramHeaders(Memory& memory, uint64_t headers,
                                         size_t count, uint64_t bias) {
  segment_count = 0;
  build_id = {};
  for (size_t i = 0; i < count; ++i) {
    Elf64_Phdr header;
    if (!memory.Read(headers + i * sizeof header, header)) return false;
    const uint64_t start = bias + header.p_vaddr;
    const AddressRange range = {start, start + header.p_memsz};
    if (header.p_type == PT_LOAD && segment_count < kMaxSegments) {
      segments[segment_count++] = {range, header.p_offset, header.p_flags};
    } else if (header.p_type == PT_NOTE && build_id.begin == build_id.end) {
      build_id = FindBuildId(memory, range, header.p_align);
    }
  }
  return segment_count > 0;
}

const ModuleImage::Segment* ModuleImage::SegmentAt(uint64_t address,
                                                   size_t size) const {
  for (const Segment& segment : loaded()) {
    if (segment.range.Contains(address, size)) return &segment;
  }
  return nullptr;
}

}  // namespace heapsift
