// Reads arbitrary bytes as an ELF file, and as a loaded module.

#include <algorithm>

#include "base/byte_source.h"
#include "profiler/fuzz/elf_builder.h"
#include "profiler/names/elf_file.h"
#include "profiler/names/elf_names.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/fuzz/guarded_pages.h"
#include "unwind/module_image.h"

namespace heapsift::fuzz {
namespace {

constexpr uint64_t kBias = 0x60000000;
constexpr ModuleId kModule = 2;

// Returns whether the image has a build id.
bool CheckImage(std::string_view input) {
  static GuardedPages pages(kBias, 16 * kPageSize);
  BoundedMemory memory(pages.Load(input));
  ModuleImage image;
  if (!image.ReadFromElfHeader(memory, kBias, kBias)) return false;
  Require(image.segment_count > 0 &&
              image.segment_count <= ModuleImage::kMaxSegments,
          "an image has segments, and they fit");
  for (const ModuleImage::Segment& segment : image.loaded()) {
    const auto [begin, end] = segment.range;
    Require(begin >= end || image.SegmentAt(begin, end - begin) != nullptr,
            "a segment is found");
    const ModuleImage::Segment* across = image.SegmentAt(end - 1, 2);
    Require(across == nullptr ||
                (across->range.begin < end && end < across->range.end),
            "a segment holds all the bytes asked for");
  }
  const uint64_t size = image.build_id.end - image.build_id.begin;
  if (size == 0) return false;
  Require(size <= kMaxBuildIdSize &&
              memory.window().Contains(image.build_id.begin, size),
          "a build id is short and readable");
  return true;
}

// Both sides of both edges of the first few functions, in three modules.
std::vector<Frame> FramesAround(const std::vector<Elf64_Sym>& functions) {
  constexpr size_t kMostFunctions = 8;
  std::vector<Frame> frames = {MakeFrame(kModule, kBias)};
  for (size_t i = 0; i < std::min(functions.size(), kMostFunctions); ++i) {
    const uint64_t start = kBias + functions[i].st_value;
    const uint64_t end = start + functions[i].st_size;
    for (const uint64_t address : {start - 1, start, end - 1, end}) {
      frames.push_back(MakeFrame(kModule, FrameAddress(address)));
    }
    frames.push_back(MakeFrame(kModule - 1, FrameAddress(start)));
    frames.push_back(MakeFrame(kModule + 1, FrameAddress(start)));
  }
  return frames;
}

bool Covers(const Elf64_Sym& function, Frame frame) {
  const uint64_t start = kBias + function.st_value;
  return FrameModule(frame) == kModule && FrameAddress(frame) >= start &&
         FrameAddress(frame) - start < function.st_size;
}

// Returns whether any frame got a name.
bool CheckNames(const ElfFile& elf, size_t file_size) {
  std::vector<Elf64_Sym> functions;
  elf.ForEachFunction([&](const Elf64_Sym& s) { functions.push_back(s); });
  Require(functions.size() <= file_size / sizeof(Elf64_Sym),
          "the file's size bounds its symbols");

  Snapshot::Module module{};
  module.id = kModule;
  module.bias = kBias;
  FrameNames names(FramesAround(functions));
  NameFromElf(elf, module, names);

  bool any_named = false;
  for (size_t position = 0; position < names.frames().size(); ++position) {
    const std::string_view given = names.Function(position);
    bool covered = false;
    bool matched = false;
    for (const Elf64_Sym& function : functions) {
      if (matched || !Covers(function, names.frames()[position])) continue;
      TextBuffer<8192> name;
      elf.AppendName(function, name);
      if (name.empty()) continue;
      covered = true;
      matched = TextBuffer<8192>(Plain{name.view()}).view() == given;
    }
    Require(covered ? matched : given.empty(),
            "a frame has the name of a symbol that covers it, or else none");
    Require(given.find('@') == given.npos, "a name has no version");
    any_named |= covered;
  }
  return any_named;
}

}  // namespace

std::vector<std::string> Seeds() {
  const SymbolTable exported = {SHT_DYNSYM,
                                {{"write@@GLIBC_2.2.5", 0x1000, 0x20},
                                 {"imported", 0x1100, 8, STT_FUNC, false},
                                 {"memcpy", 0x1020, 1, STT_GNU_IFUNC}}};
  const SymbolTable full = {SHT_SYMTAB,
                            {{"__GI___write", 0x1000, 0x20},
                             {"write", 0x1000, 0x20},
                             {"_ZN5inner3runEv", 0x1008, 4},
                             {"sizeless", 0x1040, 0},
                             {"data", 0x2000, 8, STT_OBJECT}}};
  const SymbolTable odd_names = {
      SHT_SYMTAB,
      {{std::string(600, 'n'), 0x1000, 8}, {"caf\xc3\xa9\n\xff", 0x1008, 8}}};
  // More than are read at once.
  SymbolTable many = {SHT_SYMTAB, std::vector<Symbol>(520, {"", 0, 0})};
  many.symbols.push_back({"last", 0x1000, 8});
  return {BuildElf({exported}), BuildElf({exported, full}),
          BuildElf({full, exported}, 8), BuildElf({odd_names}),
          BuildElf({many})};
}

bool CheckInput(std::string_view input) {
  const StringSource source(input);
  const ElfFile elf(source);
  const bool same_build = elf.HasBuildId(kBuildId);
  Require(!same_build || input.find(kBuildId) != input.npos,
          "a matching build id is in the file");
  Require(!elf.HasBuildId(""), "an empty build id matches nothing");
  const bool loaded = CheckImage(input);
  return CheckNames(elf, input.size()) && same_build && loaded;
}

}  // namespace heapsift::fuzz
