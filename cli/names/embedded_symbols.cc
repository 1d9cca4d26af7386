#include "cli/names/embedded_symbols.h"

#include <gelf.h>
#include <lzma.h>

#include <cstring>
#include <string>

#include "base/byte_source.h"
#include "profiler/names/elf_names.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostBytes = 256 << 20;

// Empty if it is damaged or too large.
std::string Decompress(const Elf_Data& data) {
  for (size_t room = 8 * data.d_size + 4096; room <= kMostBytes; room *= 2) {
    std::string image(room, '\0');
    uint64_t memory_limit = kMostBytes;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, static_cast<const uint8_t*>(data.d_buf),
        &read, data.d_size, reinterpret_cast<uint8_t*>(image.data()), &written,
        room);
    if (result == LZMA_OK) return image.substr(0, written);
    if (result != LZMA_BUF_ERROR) break;
  }
  return "";
}

}  // namespace

Elf_Scn* FindSection(Elf* elf, const char* name) {
  size_t strings = 0;
  if (elf_getshdrstrndx(elf, &strings) != 0) return nullptr;
  for (Elf_Scn* section = nullptr;
       (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    const char* found = gelf_getshdr(section, &header) != nullptr
                            ? elf_strptr(elf, strings, header.sh_name)
                            : nullptr;
    if (found != nullptr && std::strcmp(found, name) == 0) return section;
  }
  return nullptr;
}

bool NameFromEmbeddedSymbols(Elf* elf, const Snapshot::Module& module,
                             FrameNames& names) {
  const Elf_Data* data =
      elf_rawdata(FindSection(elf, ".gnu_debugdata"), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return false;
  const std::string image = Decompress(*data);
  const StringSource source(image);
  NameFromElf(ElfFile(source), module, names);
  return !image.empty();
}

}  // namespace heapsift::cli
