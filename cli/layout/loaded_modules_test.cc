#include "cli/layout/loaded_modules.h"

#include <optional>

#include "gtest/gtest.h"

namespace heapsift::cli {
namespace {

TEST(ModuleIndexTest, AGapBetweenSegmentsMayHoldAnotherModule) {
  LoadedModule loader;
  loader.parts = {{0x1000, 0x2000}, {0x9000, 0x9800}};
  LoadedModule library;
  library.parts = {{0x4000, 0x6000}};
  ModuleIndex index;
  index.Add(loader);
  index.Add(library);
  EXPECT_EQ(index.Find(0x1fff), 0);
  EXPECT_EQ(index.Find(0x4000), 1);
  EXPECT_EQ(index.Find(0x9000), 0);
  for (const uint64_t address : {0xfff, 0x2000, 0x6000, 0x9800})
    EXPECT_EQ(index.Find(address), std::nullopt) << address;
}

}  // namespace
}  // namespace heapsift::cli
