#include "cli/layout/blocks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

namespace heapsift::cli {
namespace {

constexpr uint64_t kFirstAddress = 0x7f0000000000;

TEST(BlocksTest, FindsTheBlockOfEachAddressWhateverTheOrderOfAdding) {
  std::mt19937_64 random(1);
  std::vector<Range> ranges;
  for (uint64_t at = kFirstAddress; ranges.size() < 3000;) {
    // Some are larger than an entry can say, and than a region of pages.
    const auto size = [&] { return random() % (1 << random() % 23); };
    ranges.push_back(Range::Of(at + size(), 1 + size()));
    at = ranges.back().end;
  }
  std::vector<Range> shuffled = ranges;
  std::ranges::shuffle(shuffled, random);
  Blocks blocks;
  for (const Range range : shuffled) blocks.Add(range);
  blocks.Seal();
  ASSERT_EQ(blocks.size(), ranges.size());
  for (BlockId id = 0; id + 1 < ranges.size(); ++id) {
    const Range range = ranges[id];
    const uint64_t next = ranges[id + 1].start;
    ASSERT_EQ(blocks[id].end, range.end);
    ASSERT_EQ(blocks.Find(range.start), id);
    ASSERT_EQ(blocks.Find(range.end - 1), id);
    ASSERT_EQ(blocks.Find(range.end), next == range.end ? id + 1 : kNoBlock);
    ASSERT_EQ(blocks.NextStart(range.start), next);
  }
  EXPECT_EQ(blocks.Find(0), kNoBlock);
  EXPECT_EQ(blocks.Find(UINT64_MAX), kNoBlock);
}

TEST(PointerMapTest, GivesBackWhatLiesWhollyInARange) {
  std::mt19937_64 random(1);
  std::map<uint64_t, uint64_t> words;
  PointerMap pointers;
  uint64_t at = kFirstAddress;
  while (words.size() < 3000) {
    at += kPointerSize * (1 + random() % (1 << random() % 20));
    pointers.Add(at, words[at] = 1 + random() % kAddressMask);
    ASSERT_EQ(pointers.At(at), words[at]);
    ASSERT_EQ(pointers.At(at + 1), 0);
  }
  for (int i = 0; i < 300; ++i) {
    const uint64_t word =
        words.lower_bound(at - random() % (at - kFirstAddress))->first;
    const Range range =
        Range::Of(word - 8 + random() % 16, random() % (1 << random() % 26));
    std::map<uint64_t, uint64_t> expected;
    for (auto one = words.lower_bound(range.start);
         one != words.end() && one->first + kPointerSize <= range.end; ++one)
      expected.insert(*one);
    std::map<uint64_t, uint64_t> found;
    pointers.ForEachIn(range, [&](uint64_t address, uint64_t target) {
      found[address] = target;
    });
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace heapsift::cli
