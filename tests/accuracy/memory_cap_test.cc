// At HEAPSIFT_MAX_MEMORY the profiler loses precision, says so, and no more.

#include <string>

#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

constexpr int64_t kBlocks = 1 << 18;
constexpr int64_t kSize = 200;
constexpr Values kTruth = {kBlocks, kBlocks* kSize, kBlocks / 2,
                           kBlocks / 2 * kSize};
constexpr int kCapKib = 2048;

Command Filler(const std::string& scenario,
               const Environment& environment = {}) {
  return {.argv = {Runfile("tests/accuracy/table_filler"), scenario},
          .environment = environment};
}

Environment Capped() {
  return RecordEverything(
      {{"HEAPSIFT_MAX_MEMORY", std::to_string(kCapKib) + "K"}});
}

// Thousands of samples fit the cap, so 10% is many standard errors.
void ExpectClose(int64_t estimate, int64_t truth) {
  EXPECT_NEAR(static_cast<double>(estimate) / static_cast<double>(truth), 1,
              0.1)
      << estimate << " for " << truth;
}

class MemoryCapTest : public testing::TestWithParam<std::string> {};

TEST_P(MemoryCapTest, TotalsStayRightAndTheProfileSaysSo) {
  const Profile profile =
      ProfiledRun(Filler(GetParam(), Capped())).ExitProfile();
  EXPECT_NE(profile.Comment("memory cap"), "");
  const Values total = profile.Total();
  ExpectClose(total.alloc_objects, kTruth.alloc_objects);
  ExpectClose(total.alloc_space, kTruth.alloc_space);
  ExpectClose(total.inuse_objects, kTruth.inuse_objects);
  ExpectClose(total.inuse_space, kTruth.inuse_space);
}

TEST_P(MemoryCapTest, BoundsTheProfilersMemory) {
  // For the library's own data and private stacks, which are not tables.
  constexpr int kFixedKib = 1024;
  const int alone_kib = std::stoi(OutputOf(Filler(GetParam())));
  const ProfiledRun run(Filler(GetParam(), Capped()));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_LE(std::stoi(run.outcome().out) - alone_kib, kCapKib + kFixedKib);
}

INSTANTIATE_TEST_SUITE_P(Accuracy, MemoryCapTest,
                         testing::Values("many_stacks", "many_live_blocks"),
                         [](const auto& info) { return info.param; });

TEST(OverflowTest, StacksThatDoNotFitShareOneEntry) {
  const Profile profile =
      ProfiledRun(Filler("many_stacks", Capped())).ExitProfile();
  EXPECT_GT(profile.Under("[overflow]").alloc_objects, 0);
  EXPECT_GT(profile.AtLeaf("KeepOneOfTwo").alloc_objects, 0);
}

TEST(OverflowTest, NothingIsLostUnderTheDefaultCap) {
  const Profile profile =
      ProfiledRun(Filler("many_live_blocks", RecordEverything())).ExitProfile();
  EXPECT_EQ(profile.Comment("memory cap"), "");
  EXPECT_EQ(profile.AtLeaf("KeepOneOfTwo"), kTruth);
}

}  // namespace
}  // namespace heapsift::test
