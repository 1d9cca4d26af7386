#include "cli/layout/mapped_addresses.h"

#include <gtest/gtest.h>

namespace heapsift::cli {
namespace {

TEST(MappedAddressesTest, KeepsPointersIntoMemoryThatMayBeNewerThanTheImage) {
  constexpr uint64_t kBreak = 0x2000000;
  constexpr uint64_t kMapping = 0x7f1200100000;
  constexpr uint64_t kSize = 1 << 16;
  constexpr uint64_t kTag = uint64_t{0xabcd} << 48;
  ProcessImage image;
  image.areas = {{Range::Of(kBreak, kSize), Area::kBreak},
                 {Range::Of(kMapping, kSize)}};
  const MappedAddresses mapped(image);
  for (const uint64_t pointer :
       {kBreak + 1, kBreak + 2 * kSize, kMapping, kMapping - kSize})
    EXPECT_EQ(mapped.TargetOf(pointer), pointer);
  EXPECT_EQ(mapped.TargetOf(kMapping | kTag), kMapping);
  for (const uint64_t number : {uint64_t{64}, kBreak - 8, kBreak + kSize + 1,
                                (kMapping - kSize) | kTag, kMapping / 2})
    EXPECT_EQ(mapped.TargetOf(number), 0) << number;
}

}  // namespace
}  // namespace heapsift::cli
