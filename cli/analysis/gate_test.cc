#include "cli/analysis/gate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

TEST(GateRuleTest, CountsOnlyWhatTheProgramItselfLeft) {
  const struct {
    std::vector<std::string> stack;
    const char* suppression;
    bool is_peak;
    bool fails;
  } cases[] = {
      {{"Leak", "main"}, "", false, true},
      {{"strdup||libc.so.6", "main"}, "", false, true},
      {{"_IO_file_doallocate||libc.so.6", "puts||libc.so.6", "main"},
       "",
       false,
       false},
      {{"_IO_file_doallocate||libc.so.6", "puts||libc.so.6", "main"},
       "",
       true,
       true},
      {{"?||ld-linux-x86-64.so.2", "main"}, "", false, false},
      {{"_ZN4PoolIiE4GrowEv", "main"}, "Pool::Grow", false, false},
      {{"_ZN4PoolIiE4GrowEv", "main"}, "Pool<int>::Grow()", true, false},
      {{"_Z4Leaki.isra.0"}, "Leak(int)", false, false},
      {{"_Z4Leaki.isra.0"}, "Leak(int) [clone .isra.0]", false, false},
      {{"Leak", "Load|/src/db.cc:3"}, "db.cc", false, false},
      {{"?||libdb.so"}, "libdb.so", false, false},
      {{"Leak", "main"}, "Other", false, true},
  };
  for (const auto& one : cases) {
    const GateRule rule = {.is_peak = one.is_peak,
                           .suppresses = [&](const std::string& name) {
                             return !name.empty() && name == one.suppression;
                           }};
    EXPECT_EQ(ApplyRule(OneProcess({{one.stack}}), rule).has_value(), one.fails)
        << one.stack[0] << " " << one.suppression;
  }
}

TEST(GateRuleTest, ToReachTheLimitIsNotToPassIt) {
  const Capture child = HandMade(
      {{{{.stack = {"Leak"}, .bytes = 1000, .blocks = 10}},
        [](Process& process) { process.sites[0].inherited_bytes = 400; }}});
  EXPECT_FALSE(ApplyRule(child, {.limit = 600}));
  EXPECT_EQ(ApplyRule(child, {.limit = 599}).value().sites.at(0).blocks, 6);
}

}  // namespace
}  // namespace heapsift::cli
