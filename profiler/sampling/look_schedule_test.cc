#include "profiler/sampling/look_schedule.h"

#include "gtest/gtest.h"

namespace heapsift {
namespace {

class LookScheduleTest : public testing::Test {
 protected:
  static constexpr int64_t kMillisecond = kNanosPerSecond / 1000;
  static constexpr uint64_t kMiB = 1 << 20;

  LookScheduleTest() { schedule_.Start(now_, 0); }

  // A sample, a millisecond after the last.
  void Sample(uint64_t heap, uint64_t resident) {
    now_ += kMillisecond;
    if (!schedule_.IsDue({now_, heap})) return;
    schedule_.NoteLook({now_, heap}, resident);
    ++looks_;
    seen_ = resident;
  }
  void Seesaw(int seconds) {
    for (int i = 0; i < seconds * 1000; ++i) Sample(i % 50 * kMiB, 60 * kMiB);
  }

  int64_t now_ = 1000 * kNanosPerSecond;
  LookSchedule schedule_;
  int looks_ = 0;
  uint64_t seen_ = 0;
};

TEST_F(LookScheduleTest, ASmallHeapIsFirstSeenAfterASecond) {
  for (int i = 0; i < 999; ++i) Sample(3 * kMiB, 5 * kMiB);
  EXPECT_EQ(looks_, 0);
  for (int i = 0; i < 2000; ++i) Sample(3 * kMiB, 5 * kMiB);
  EXPECT_EQ(looks_, 4);
}

TEST_F(LookScheduleTest, NoHeapGetsTwoLooksASecondInTheLongRun) {
  Seesaw(60);
  EXPECT_LE(looks_, 60 * 2.5 + 30);
  looks_ = 0;
  Seesaw(1000);
  EXPECT_GE(looks_, 1000);
  EXPECT_LE(looks_, 1500);
}

TEST_F(LookScheduleTest, ASurgeIsFollowedAlsoWhenTheAllowanceIsSpent) {
  Seesaw(100);
  looks_ = 0;
  for (uint64_t heap = 0; heap <= 8192 * kMiB; heap += 32 * kMiB) {
    Sample(heap, heap + 60 * kMiB);
  }
  EXPECT_GT(seen_, 7600 * kMiB);
  EXPECT_LT(looks_, 80);
}

TEST_F(LookScheduleTest, MappingsThatStayUntouchedSpendTheAllowance) {
  for (int i = 0; i < 400; ++i) {
    schedule_.NoteOtherGrowth(1024 * kMiB);
    Sample(0, 10 * kMiB);
  }
  EXPECT_EQ(looks_, 1 + LookSchedule::kExtraLooks);
}

TEST_F(LookScheduleTest, ALookGoesStale) {
  Sample(100 * kMiB, 100 * kMiB);
  EXPECT_TRUE(schedule_.IsFresh({now_, 105 * kMiB}));
  EXPECT_FALSE(schedule_.IsFresh({now_, 120 * kMiB}));
  EXPECT_FALSE(schedule_.IsFresh({now_ + kNanosPerSecond, 100 * kMiB}));
  schedule_.NoteLook({now_, 100 * kMiB}, /*resident=*/0);
  EXPECT_FALSE(schedule_.IsFresh({now_, 100 * kMiB}));
}

}  // namespace
}  // namespace heapsift
