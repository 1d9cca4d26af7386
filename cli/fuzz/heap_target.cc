// Accounts for a process whose memory and ledger say anything at all.

#include <algorithm>
#include <cmath>
#include <vector>

#include "cli/fuzz/made_host.h"
#include "cli/layout/accountant.h"
#include "cli/layout/glibc_heap.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {
namespace {

using cli::Area;
using cli::Range;

constexpr uint64_t kBreak = 0x10000;
constexpr uint64_t kArena = cli::kGlibcHeapSize;
constexpr uint64_t kStack = 3 * kArena;
constexpr uint64_t kLoose = 4 * kArena;
constexpr uint64_t kAreaSize = 16 * kPage;

std::vector<Area> Areas() {
  return {{Range::Of(kBreak, kAreaSize), Area::kBreak},
          {Range::Of(kArena, kAreaSize)},
          {Range::Of(kStack - kPage, kPage), Area::kAnonymous, false, false},
          {Range::Of(kStack, kAreaSize)},
          {Range::Of(kLoose, kAreaSize)},
          {Range::Of(kLoose + kAreaSize, kAreaSize), Area::kFile}};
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
  const MadeHost host(Areas(), AllocatorKind::kGlibc, input);
  const cli::ProcessImage& image = host.image();
  const cli::Accounts accounts =
      cli::Account(image, host.snapshot(), nullptr).accounts;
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
