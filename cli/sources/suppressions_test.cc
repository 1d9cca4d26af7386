#include "cli/sources/suppressions.h"

#include <gtest/gtest.h>

#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

TEST(SuppressionsTest, MatchAFunctionAFileOrAModuleAnywhereInAStack) {
  const struct {
    std::vector<std::string> stack;
    std::string name;
    bool matches;
  } cases[] = {
      {{"_ZN4PoolIiE4GrowEv", "main"}, "Pool::Grow", true},
      {{"_ZN4PoolIiE4GrowEv", "main"}, "Pool<int>::Grow()", true},
      {{"_Z4Leaki.isra.0"}, "Leak(int)", true},
      {{"_Z4Leaki.isra.0"}, "Leak(int) [clone .isra.0]", true},
      {{"Leak", "Load|/src/db.cc:3"}, "db.cc", true},
      {{"?||libdb.so"}, "libdb.so", true},
      {{"Leak", "main"}, "Other", false},
      // Without its code, nothing shows what it called.
      {{"Leak", "main"}, "malloc", false},
  };
  for (const auto& one : cases) {
    const Capture capture = OneProcess({{one.stack}});
    EXPECT_EQ(Suppressions::Parse("leak:^" + one.name + "$")
                  .value()
                  .Match(capture.stacks)
                  .at(capture.root().sites[0].stack),
              one.matches)
        << one.name;
  }
}

}  // namespace
}  // namespace heapsift::cli
