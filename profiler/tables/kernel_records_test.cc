#include "profiler/tables/kernel_records.h"

#include <algorithm>
#include <memory>

#include "base/system.h"
#include "gtest/gtest.h"
#include "profiler/snapshot/take_snapshot.h"

namespace heapsift {
namespace {

class KernelRecordsTest : public testing::Test {
 protected:
  KernelRecordsTest() {
    records_->Initialize(no_ledger_, 1);
    kernel_.Initialize(*records_);
  }

  Snapshot Read() const {
    Snapshot snapshot;
    EXPECT_EQ(
        TakeSnapshot(Records::Source(*records_), snapshot, {.samples = true}),
        ReadStatus::kOk);
    return snapshot;
  }

  std::atomic<Ledger*> no_ledger_ = nullptr;
  std::unique_ptr<Records> records_ = std::make_unique<Records>();
  KernelRecords kernel_;
};

TEST_F(KernelRecordsTest, EachStretchBackFromNowHasItsPoints) {
  constexpr int64_t kMonths = int64_t{100} * 86'400 * kNanosPerSecond;
  constexpr int64_t kStart = 12'345 * kNanosPerSecond;
  int64_t next_check = 20 * kNanosPerSecond;
  for (int64_t life = 0; life < kMonths; life += 1'013'000'000) {
    const int64_t now = kStart + life;
    // Each look's RSS tells its tick, as far as a float can.
    kernel_.AddLook(
        {now, 0, 1 + uint64_t(now / kNanosPerTick % 4096), 1, 1, 1});
    if (life < next_check) continue;
    next_check *= 3;
    Snapshot snapshot = Read();
    for (int64_t age = 18 * kNanosPerSecond; age <= life; age *= 2) {
      int points = 0;
      int in_older_half = 0;
      for (const Snapshot::HistoryPoint& point : snapshot.history) {
        if (point.site_id != v2::HistoryRecord::kResident ||
            point.monotonic_nanos < now - age) {
          continue;
        }
        ASSERT_EQ(point.live_bytes,
                  1 + uint64_t(point.monotonic_nanos / kNanosPerTick % 4096));
        ++points;
        in_older_half += point.monotonic_nanos < now - age / 2 ? 1 : 0;
      }
      ASSERT_GE(points, 16) << life << " " << age;
      ASSERT_GE(in_older_half, 8) << life << " " << age;
    }
  }
}

TEST_F(KernelRecordsTest, ANewCgroupTakesThePlaceOfTheOld) {
  kernel_.SetCgroup("0::/a/long/path\n", 100, 0);
  EXPECT_EQ(Read().header.kernel.oom_kills_plus_one, 1U);
  const uint64_t end = Read().header.end;
  kernel_.SetCgroup("0::/b\n", 200, std::nullopt);
  const Snapshot snapshot = Read();
  EXPECT_EQ(snapshot.Text(snapshot.cgroup), "0::/b\n");
  EXPECT_EQ(snapshot.header.kernel.limit, 200U);
  EXPECT_EQ(snapshot.header.kernel.oom_kills_plus_one, 0U);
  EXPECT_EQ(snapshot.header.end, end);
  kernel_.SetCgroup(std::string(2000, 'x'), 200, 0);
  EXPECT_EQ(Read().cgroup.size, 0U);
}

}  // namespace
}  // namespace heapsift
