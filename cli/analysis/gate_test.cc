#include "cli/analysis/gate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

TEST(GateRuleTest, CountsOnlyWhatTheProgramItselfLeft) {
  const struct {
    std::vector<std::string> stack;
    bool is_suppressed;
    bool is_peak;
    bool fails;
  } cases[] = {
      {{"Leak", "main"}, false, false, true},
      {{"strdup||libc.so.6", "main"}, false, false, true},
      {{"_IO_file_doallocate||libc.so.6", "puts||libc.so.6", "main"},
       false,
       false,
       false},
      {{"_IO_file_doallocate||libc.so.6", "puts||libc.so.6", "main"},
       false,
       true,
       true},
      {{"?||ld-linux-x86-64.so.2", "main"}, false, false, false},
      {{"Leak", "main"}, true, false, false},
      {{"Leak", "main"}, true, true, false},
  };
  for (const auto& one : cases) {
    const GateRule rule = {
        .is_peak = one.is_peak, .suppresses = [&](const Stacks& stacks) {
          return std::vector<bool>(stacks.records.stacks.size(),
                                   one.is_suppressed);
        }};
    EXPECT_EQ(ApplyRule(OneProcess({{one.stack}}), rule).has_value(), one.fails)
        << one.stack[0] << " " << one.is_suppressed;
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
