// Scans a process whose memory and ledger say anything at all, with each finder
// of blocks. An input starts with a Setting.

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "cli/fuzz/made_host.h"
#include "cli/holders/scan.h"
#include "cli/holders/trace.h"
#include "cli/layout/catch_up.h"
#include "cli/text.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {
namespace {

using cli::Area;
using cli::Holder;
using cli::Range;

struct Setting {
  enum Heap : uint8_t { kGlibc, kJemalloc, kTcmalloc, kMimalloc, kHeaps };

  uint8_t heap;
  uint8_t python;  // 0 for none, or else a position among the layouts, from 1.
  uint8_t samples_are_all_blocks;
};

// Each module has a page of code, and then its statics.
constexpr uint64_t kProgram = 0x100000;
constexpr uint64_t kLibrary = 0x110000;
constexpr uint64_t kModuleSize = 3 * kPage;
constexpr uint64_t kGlobal = kProgram + kPage;
constexpr uint64_t kTypeType = kGlobal + 512;
constexpr uint64_t kListType = kTypeType + 512;
constexpr uint64_t kTupleType = kListType + 512;
constexpr uint64_t kHeap = 0x200000;
constexpr uint64_t kHeapSize = 16 * kPage;
constexpr uint64_t kRecords = kHeap + kHeapSize - kPage;
constexpr uint64_t kArena = 0x400000;
constexpr uint64_t kArenaSize = 256 << 10;
constexpr uint64_t kStack = 0x800000;
constexpr uint64_t kBlockSize = 64;

std::vector<Area> Areas(bool has_break, bool has_python) {
  std::vector<Area> areas;
  for (const uint64_t start : {kProgram, kLibrary}) {
    Area area = {.range = Range::Of(start, kPage),
                 .kind = Area::kFile,
                 .writable = false,
                 .executable = true,
                 .inode = start,
                 .name = start == kProgram ? "/app" : "/libtcmalloc.so"};
    areas.push_back(area);
    area.range = {start + kPage, start + kModuleSize};
    area.offset = kPage;
    std::swap(area.writable, area.executable);
    areas.push_back(area);
  }
  areas.push_back({Range::Of(kHeap, kHeapSize),
                   has_break ? Area::kBreak : Area::kAnonymous});
  if (has_python) areas.push_back({Range::Of(kArena, kArenaSize)});
  areas.push_back({Range::Of(kStack, 2 * kPage), Area::kMainStack});
  return areas;
}

class Seed {
 public:
  explicit Seed(Setting setting) : text_(BytesOf(setting)) {
    for (const uint64_t start : {kProgram, kLibrary}) AddModule(start);
  }

  const std::string& text() const { return text_; }

  void Add(Step step) { text_ += BytesOf(step); }
  void Store(uint64_t address, const std::vector<uint64_t>& words) {
    for (const uint64_t word : words) {
      if (word != 0) Add({Step::kStore, address, word});
      address += sizeof word;
    }
  }
  void StoreBytes(uint64_t address, const std::string& bytes) {
    std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t) + 1);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    Store(address, words);
  }

  // A global leads through the first of four blocks to the second. The other
  // two point to each other.
  void AddBlocks(uint64_t first) {
    const auto block = [&](uint64_t i) { return first + i * kBlockSize; };
    Store(kGlobal, {block(0)});
    Store(block(0) + 16, {block(1)});
    Store(block(2) + 16, {block(3)});
    Store(block(3) + 16, {block(2)});
    for (const uint64_t i : {1, 2}) Add({Step::kSample, block(i), 40});
  }

 private:
  void AddModule(uint64_t start) {
    Elf64_Ehdr file = {};
    std::memcpy(file.e_ident, ELFMAG, SELFMAG);
    file.e_phoff = sizeof file;
    file.e_phnum = 2;
    const Elf64_Phdr code = {PT_LOAD, PF_X, 0, 0, 0, kPage, kPage, 0};
    const Elf64_Phdr data = {
        PT_LOAD, PF_W, kPage, kPage, 0, 0, kModuleSize - kPage, 0};
    StoreBytes(start, BytesOf(file) + BytesOf(code) + BytesOf(data));
  }

  std::string text_;
};

Seed OverGlibc(uint8_t python, bool has_blocks = true) {
  Seed seed({Setting::kGlibc, python, 0});
  for (uint64_t i = 0; i < 4; ++i)
    seed.Store(kHeap + i * kBlockSize + 8, {kBlockSize | 1});
  seed.Store(kHeap + 4 * kBlockSize + 8, {(kHeapSize - 4 * kBlockSize) | 1});
  if (has_blocks) seed.AddBlocks(kHeap + 16);
  return seed;
}

Seed OverJemalloc() {
  Seed seed({Setting::kJemalloc, 0, 0});
  constexpr uint64_t kSlab = 1 << 12;
  constexpr uint64_t kClass = 4;
  constexpr uint64_t kFree = kPage / kBlockSize - 4;
  seed.Store(kRecords, {kSlab | kClass << 20 | kFree << 28, kHeap, kPage, 0, 0,
                        0, 0, 0, ~uint64_t{15}});
  seed.AddBlocks(kHeap);
  return seed;
}

Seed OverTcmalloc() {
  Seed seed({Setting::kTcmalloc, 0, 0});
  constexpr uint64_t kLargestClass = 256 << 10;
  seed.Store(kLibrary + kPage + 8,
             {uint64_t{16} << 32, kBlockSize | kLargestClass << 32});
  // The thread's cache has the fifth block.
  seed.Store(kRecords + 256, {0, 0, 0, 16, kHeap + 4 * kBlockSize, 1, 0,
                              kBlockSize, 0, 0, 0, kLargestClass});
  seed.Store(kRecords, {kHeap >> 13, 1, 0, 0, 0, 128 | 2 << 16});
  seed.AddBlocks(kHeap);
  return seed;
}

// As AddBlocks, in a pool. The first block is a list, and the last its table.
Seed InPython() {
  Seed seed = OverGlibc(1, /*has_blocks=*/false);
  constexpr uint64_t kName = kProgram + 1024;
  constexpr uint64_t kCollected = 1 << 14;
  constexpr uint64_t kOfTypes = uint64_t{1} << 31;
  seed.StoreBytes(kName, std::string("type\0\0\0\0list\0\0\0\0tuple", 21));
  for (const uint64_t i : {0, 1, 2}) {
    seed.Store(kTypeType + i * 512, {1, kTypeType, 0, kName + 8 * i, 40, 8});
    seed.Store(kTypeType + i * 512 + 168, {i == 0 ? kOfTypes : kCollected});
  }
  constexpr uint64_t kFirst = kArena + 48;
  seed.Add({Step::kRegion, kArena, kArenaSize});
  seed.Store(kArena, {4, 0, 0, 0, (kBlockSize / 16 - 1) << 32,
                      (48 + 4 * kBlockSize) | (kPage - kBlockSize) << 32});
  const auto block = [](uint64_t i) { return kFirst + i * kBlockSize; };
  seed.Store(kGlobal, {block(0) + 16});
  seed.Store(block(0) + 16, {1, kListType, 1, block(3), 1});
  seed.Store(block(3), {block(1) + 16});
  for (const uint64_t i : {1, 2}) {
    seed.Store(block(i) + 16, {1, kTupleType});
    seed.Add({Step::kSample, block(i), 48});
  }
  return seed;
}

void CheckSighting(const MadeHost& host, Range sample, const Holder& holder) {
  for (const std::string& step : holder.steps)
    Require(cli::PlainText(step) == step, "a path is plain text");
  Require(cli::PlainText(holder.type) == holder.type, "a type is plain text");
  Require(holder.state != Holder::kHeld || holder.root != Holder::kNoRoot,
          "what is held has a path");
  const auto word = host.words().find(kStack + kPage);
  Require(holder.state != Holder::kLost || word == host.words().end() ||
              word->second != sample.start ||
              cli::RunsIn(host.image(), Range::Of(word->first, 1)).empty() ||
              cli::AreaAt(host.image(), sample.start) == nullptr,
          "what the stack points to is not lost");
}

}  // namespace

std::vector<std::string> Seeds() {
  return {OverGlibc(0).text(), OverJemalloc().text(), OverTcmalloc().text(),
          InPython().text()};
}

bool CheckInput(std::string_view input) {
  constexpr AllocatorKind kAllocators[] = {
      AllocatorKind::kGlibc, AllocatorKind::kJemalloc, AllocatorKind::kTcmalloc,
      AllocatorKind::kMimalloc};
  const auto setting = Take<Setting>(input);
  const int heap = setting.heap % Setting::kHeaps;
  MadeHost host(Areas(heap == Setting::kGlibc, setting.python != 0),
                kAllocators[heap], input);
  Snapshot& snapshot = host.snapshot();
  std::ranges::sort(snapshot.samples, {}, &Snapshot::Sample::address);
  const std::vector<Range> samples = cli::RangesOfSamples(snapshot);
  std::optional<cli::PythonHost> python;
  if (setting.python != 0) {
    snapshot.header.reports[kPythonId].state =
        static_cast<uint64_t>(RuntimeState::kFramesOnly);
    python = {&kPythonLayouts[(setting.python - 1) % std::size(kPythonLayouts)],
              kTypeType, kListType, kTupleType};
  }

  cli::HostProgram program({});
  // A forked child has not yet touched the headers of its modules.
  host.AllowAbsentPages(true);
  program.Update(host.image(), snapshot);
  host.AllowAbsentPages(false);
  const std::vector<cli::ThreadState> threads = {
      {.is_main = true, .stack_pointer = kStack + kPage}};
  const auto progress = [](double /*share*/, size_t bytes) {
    Require(bytes < 256 << 20, "memory grows with what is resident");
    return absl::OkStatus();
  };
  cli::GraphRequest request = {
      host.image(), snapshot, program.modules(),
      threads,      samples,  setting.samples_are_all_blocks % 2 != 0};
  if (python) request.marks = {kListType, kTupleType};
  request.sought = {kHeap + 2 * kBlockSize};
  absl::StatusOr<cli::HeapGraph> graph = cli::ReadHeapGraph(request, progress);
  Require(graph.ok(), "a graph is read");
  for (cli::BlockId id = 1; id < graph->blocks.size(); ++id) {
    Require(graph->blocks[id - 1].end <= graph->blocks[id].start,
            "no blocks overlap");
  }
  Require(cli::CatchUp(host.image(), *graph, progress).ok(),
          "a graph is mended");
  const absl::StatusOr<std::vector<cli::Sighting>> sightings =
      cli::Trace({*graph, program, python, threads, {}, samples}, progress);
  Require(sightings.ok() && sightings->size() == samples.size(),
          "each sample has an answer");
  for (size_t i = 0; i < samples.size(); ++i)
    CheckSighting(host, samples[i], (*sightings)[i].holder);
  return samples.size() == 2 && (*sightings)[0].holder.state == Holder::kHeld &&
         (*sightings)[1].holder.state == Holder::kLost &&
         (!python || (*sightings)[0].holder.type == "tuple");
}

}  // namespace heapsift::fuzz
