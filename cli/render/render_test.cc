// The wording, once. Other tests look at ids and numbers.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "base/system.h"
#include "cli/analysis/explanation.h"
#include "cli/render/facts.h"
#include "cli/render/json.h"
#include "cli/render/run.h"
#include "cli/render/top.h"
#include "cli/render/why.h"
#include "cli/sources/profile_capture.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(WordingTest, NamesAreDistinct) {
  std::set<std::string> names;
  for (size_t id = 0; id < kFactCount; ++id)
    names.insert(NameOf(static_cast<FactId>(id)));
  EXPECT_EQ(names.size(), kFactCount);
}

TEST(WordingTest, FillsInValuesTensesAndOptionalParts) {
  const Capture live = OneProcess({});
  const Call call = {.function = "<module>{x}", .file = "/a.py", .line = 3};
  const struct {
    Fact fact;
    const Capture* capture;
    const char* text;
  } cases[] = {
      {{FactId::kOthersGrow, {{"count", 1.0}}},
       &live,
       "1 other site grows too."},
      {{FactId::kOthersGrow, {{"count", 2.0}}},
       &live,
       "2 other sites grow too."},
      {{FactId::kOthersGrow, {{"count", 2.0}}},
       nullptr,
       "2 other sites grew too."},
      {{FactId::kCgroup, {{"usage", 2048.0}, {"kills", 1.0}}},
       nullptr,
       "Its cgroup uses 2.0 KiB, and has had 1 OOM kill."},
      {{FactId::kLookAtKeepers, {{"site", &call}}},
       nullptr,
       "Look at what keeps the blocks of <module>{x} (a.py:3)."},
      {{FactId::kUnreadPages, {{"error", "no\x1b"}, {"denied", 1.0}}},
       nullptr,
       "Its pages could not be examined: no?. Run as root."},
      {{FactId::kGateSkippedCutShort, {{"count", 2.0}, {"programs", "sh"}}},
       nullptr,
       "Not held to the limit on what is in use: 2 processes that ended by "
       "_exit or a signal (sh)."},
      {{FactId::kLedgerFull, {}, {7, 8}},
       nullptr,
       "The ledger is full, so new sites count as [overflow]. That applies to "
       "pids 7, 8 only."},
  };
  for (const auto& one : cases)
    EXPECT_EQ(Say(one.fact, {one.capture}), one.text);
}

TEST(WordingTest, LaysOutWhyAndTop) {
  Capture capture = OneProcess({{{"Load|/cache.cc:12", "main"}}});
  SetAccounts(
      {.parts = {64 * kMiB, 16 * kMiB}, .free = {.trimmable = 15 * kMiB}},
      capture);
  SetRss([](double /*time*/) { return 80; }, capture.processes[0]);
  const Explanation explanation(capture);
  EXPECT_EQ(
      LayOut(explanation, "10", {}),
      "app (pid 10) is steady: it has 80.0 MiB resident, of which 64.0 MiB is "
      "in "
      "blocks from malloc that are still in use, most of it allocated by "
      "Load (cache.cc:12).\n"
      "No site shows growth. RSS has been level to within 4.0 KiB at each "
      "reading for 50 s.\n\n"
      "  64.0 MiB  80%  blocks in use\n"
      "     64.0 MiB  Load (cache.cc:12) <- main; 64 blocks; steady\n"
      "  16.0 MiB  20%  the allocator's free memory\n"
      "       0 B   0%  unexplained\n\n"
      "What to do: To use less, look at the blocks of Load "
      "(cache.cc:12). `heapsift dump 10` writes every stack for pprof.\n"
      "A call to malloc_trim(0) would return about 15.0 MiB.\n");
  EXPECT_THAT(FormatTop(explanation, 5, 80),
              testing::Contains("   64.0 MiB        100.0%  Load (cache.cc:12) "
                                "<- main; 64 blocks; steady"));
  EXPECT_EQ(ExplanationJson(explanation, "10", 1)["facts"][0],
            (Json{{"id", "no_growth"}, {"text", "No site shows growth."}}));
}

TEST(SummaryTest, StaysShortAndOpensTheViewThatShowsSomething) {
  std::vector<ProfileDigest> profiles(102,
                                      {"/out/small", {"small", 1, "exit"}});
  profiles[0] = {"/out/large", {"large", 2, "exit"}};
  const Capture last = OneProcess(
      {{.stack = {"Churn"}, .bytes = 0, .blocks = 2, .freed = 1.5 * kMiB}});
  const std::string summary =
      FormatSummary({profiles, last}, "/my tools/pprof");
  EXPECT_THAT(summary, HasSubstr("1.5 MiB 100.0%  Churn; 2 blocks\n"));
  EXPECT_THAT(summary, HasSubstr("and 94 more"));
  EXPECT_THAT(
      summary,
      testing::EndsWith(
          "'/my tools/pprof' -top -sample_index=alloc_space /out/large\n"));
  EXPECT_THAT(summary, Not(HasSubstr("note")));
}

}  // namespace
}  // namespace heapsift::cli
