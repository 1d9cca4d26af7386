// Accounts for a process whose memory and ledger say anything at all.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "cli/layout/accountant.h"
#include "cli/layout/glibc_heap.h"
#include "cli/layout/regions.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {
namespace {

using cli::Area;
using cli::Range;

constexpr uint64_t kPage = 4096;
constexpr uint64_t kBreak = 0x10000;
constexpr uint64_t kArena = cli::kGlibcHeapSize;
constexpr uint64_t kStack = 3 * kArena;
constexpr uint64_t kLoose = 4 * kArena;
constexpr uint64_t kAreaSize = 16 * kPage;

// An input is a list of these.
struct Step {
  enum Kind : uint64_t { kStore, kSample, kRegion, kAbsentPage, kKinds };

  uint64_t kind;  // With a region's flags above the lowest byte.
  uint64_t address;
  uint64_t value;
};

class Memory final : public ByteSource {
 public:
  bool Read(uint64_t address, void* out, size_t size) const override {
    Require(++reads_ < 1'000'000, "the work is bounded");
    Require(!absent.contains(address / kPage), "no page is brought in");
    std::memset(out, 0, size);
    for (auto word = words.lower_bound(address);
         word != words.end() && word->first - address < size; ++word) {
      std::memcpy(static_cast<char*>(out) + (word->first - address),
                  &word->second, sizeof word->second);
    }
    return true;
  }

  std::map<uint64_t, uint64_t> words;
  std::set<uint64_t> absent;

 private:
  mutable size_t reads_ = 0;
};

cli::ProcessImage ImageOf(const Memory& memory) {
  cli::ProcessImage image;
  image.memory = {std::shared_ptr<void>(), &memory};
  image.areas = {
      {Range::Of(kBreak, kAreaSize), Area::kBreak},
      {Range::Of(kArena, kAreaSize)},
      {Range::Of(kStack - kPage, kPage), Area::kAnonymous, false, false},
      {Range::Of(kStack, kAreaSize)},
      {Range::Of(kLoose, kAreaSize)},
      {Range::Of(kLoose + kAreaSize, kAreaSize), Area::kFile}};
  for (uint32_t i = 0; i < image.areas.size(); ++i) {
    const Range range = image.areas[i].range;
    for (uint64_t page = range.start; page < range.end; page += kPage) {
      if (memory.absent.contains(page / kPage)) continue;
      image.runs.push_back({Range::Of(page, kPage), cli::PageRun::kProcess, i});
      image.anonymous_bytes += kPage;
    }
  }
  return image;
}

void Apply(const Step& step, Memory& memory, Snapshot& snapshot) {
  switch (step.kind % 256 % Step::kKinds) {
    case Step::kStore:
      memory.words[step.address & ~uint64_t{7}] = step.value;
      break;
    case Step::kSample:
      snapshot.samples.push_back(
          {.address = step.address,
           .size = step.value,
           .weight = {Weight::kOne * (1 + step.kind / 256 % 64), 0}});
      break;
    case Step::kRegion:
      snapshot.regions.push_back(
          {.address = step.address,
           .size = step.value,
           .order = snapshot.regions.size(),
           .flags = static_cast<uint16_t>(step.kind / 256)});
      break;
    default:
      memory.absent.insert(step.address / kPage);
  }
}

}  // namespace

std::vector<std::string> Seeds() {
  std::string seed;
  const auto add = [&](Step step) { seed += BytesOf(step); };
  // Four chunks, of which the second is free, and then the top.
  const auto add_chunks = [&](uint64_t start, uint64_t end) {
    constexpr uint64_t kSize = 3 * kPage;
    for (uint64_t i = 0; i < 4; ++i)
      add({Step::kStore, start + i * kSize + 8, kSize | (i == 2 ? 0 : 1)});
    add({Step::kStore, start + 2 * kSize, kSize});
    add({Step::kStore, start + 4 * kSize + 8, (end - start - 4 * kSize) | 1});
    add({Step::kSample, start + 16, kSize - 16});
    // The third links to the fourth, as in a thread's cache.
    for (const uint64_t i : {2, 3})
      add({Step::kStore, start + i * kSize + 24, 77});
    const uint64_t block = start + 2 * kSize + 16;
    add({Step::kStore, block, (block >> 12) ^ (block + kSize)});
  };
  add_chunks(kBreak, kBreak + kAreaSize);
  add({Step::kStore, kArena, kArena + 48});
  add({Step::kStore, kArena + 16, kAreaSize});
  add({Step::kStore, kArena + 24, kAreaSize});
  add_chunks(kArena + 2256, kArena + kAreaSize);
  constexpr uint64_t kThread = kStack + kAreaSize - 2304;
  add({Step::kRegion + 256 * v2::RegionSlot::kThread, kThread, 0});
  add({Step::kStore, kThread + 1680, kStack - kPage});
  add({Step::kStore, kThread + 1688, kAreaSize + kPage});
  add({Step::kStore, kLoose + 8, 4 * kPage | 2});
  add({Step::kRegion, kLoose + 8 * kPage, 4 * kPage});
  add({Step::kAbsentPage, kLoose + 9 * kPage, 0});
  return {seed};
}

bool CheckInput(std::string_view input) {
  Memory memory;
  Snapshot snapshot;
  snapshot.header.host.allocator = AllocatorKind::kGlibc;
  snapshot.header.settings.interval = 1 << 19;
  snapshot.sites.push_back({});
  while (!input.empty()) Apply(Take<Step>(input), memory, snapshot);
  const cli::ProcessImage image = ImageOf(memory);
  cli::ResolveRegions(snapshot);
  const cli::Accounts accounts =
      cli::Account(image, snapshot, nullptr).accounts;
  Require(std::ranges::min(accounts.parts) > -1, "no part is negative");
  Require(std::abs(accounts.total() -
                   static_cast<double>(image.anonymous_bytes)) < 1,
          "each resident byte counts once");
  Require(accounts.free.total() < accounts.parts[cli::kAllocatorFree] + 1,
          "only free memory is promised");
  return accounts.arenas == 2 && accounts.free.trimmable > 0 &&
         accounts.unjoined_threads == 1;
}

}  // namespace heapsift::fuzz
