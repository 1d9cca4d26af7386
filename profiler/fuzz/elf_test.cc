// Known answers for the ELF reader.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "profiler/fuzz/elf_builder.h"
#include "profiler/names/elf_file.h"
#include "profiler/names/elf_names.h"

namespace heapsift::fuzz {
namespace {

using testing::ElementsAre;

std::vector<std::string> NamesAt(const std::vector<SymbolTable>& tables,
                                 const std::vector<uint64_t>& offsets) {
  Snapshot::Module module{};
  module.id = 1;
  module.bias = 0x7f0000000000;
  std::vector<Frame> frames = offsets;
  for (Frame& frame : frames) frame = MakeFrame(1, module.bias + frame);
  const std::string file = BuildElf(tables);
  const StringSource source(file);
  FrameNames names(frames);
  NameFromElf(ElfFile(source), module, names);
  std::vector<std::string> result(frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    result[i] = names.Function(names.PositionOf(frames[i]));
  }
  return result;
}

TEST(Elf, NamesOnlyWhatADefinedFunctionCovers) {
  const SymbolTable table = {SHT_DYNSYM,
                             {{"read@@GLIBC_2.2.5", 100, 10},
                              {"sizeless", 200, 0},
                              {"data", 300, 8, STT_OBJECT},
                              {"imported", 400, 8, STT_FUNC, false},
                              {"memcpy", 500, 8, STT_GNU_IFUNC}}};
  EXPECT_THAT(NamesAt({table}, {99, 100, 109, 110, 200, 300, 400, 500}),
              ElementsAre("", "read", "read", "", "", "", "", "memcpy"));
}

TEST(Elf, PrefersTheFullTableAndThePlainAliasInEitherOrder) {
  const SymbolTable exported = {SHT_DYNSYM, {{"a", 100, 8}}};
  const Symbol plain = {"write", 100, 8};
  const Symbol internal = {"__w", 100, 8};
  EXPECT_THAT(NamesAt({exported, {SHT_SYMTAB, {plain, internal}}}, {100}),
              ElementsAre("write"));
  EXPECT_THAT(NamesAt({{SHT_SYMTAB, {internal, plain}}, exported}, {100}),
              ElementsAre("write"));
}

TEST(Elf, ReadsLongNamesWhole) {
  for (const size_t size : {255, 256, 257, 4000}) {
    const std::string name(size, 'n');
    EXPECT_THAT(
        NamesAt({{SHT_SYMTAB, {{name, 100, 8}, {"next", 108, 8}}}}, {100}),
        ElementsAre(name));
  }
}

TEST(Elf, MatchesOnlyTheWholeBuildId) {
  for (const uint64_t alignment : {4, 8}) {
    const std::string file = BuildElf({}, alignment);
    const StringSource source(file);
    const ElfFile elf(source);
    EXPECT_TRUE(elf.HasBuildId(kBuildId));
    EXPECT_FALSE(elf.HasBuildId(kBuildId.substr(0, kBuildId.size() - 1)));
  }
}

}  // namespace
}  // namespace heapsift::fuzz
