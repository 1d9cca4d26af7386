#include "profiler/snapshot/difference.h"

#include <gtest/gtest.h>

#include "profiler/snapshot/take_snapshot.h"
#include "profiler/snapshot/testing/ledgers.h"

namespace heapsift {
namespace {

Snapshot SnapshotOf(const test::LedgerBuilder& ledger) {
  Snapshot snapshot;
  EXPECT_EQ(TakeSnapshot(StringSource(ledger.bytes()), snapshot),
            ReadStatus::kOk);
  return snapshot;
}

TEST(Baseline, MatchesSitesByIdAndAccountsForRetiredOnes) {
  test::LedgerBuilder earlier;
  earlier.AddSite(1, 10, 4);
  earlier.AddSite(2, 20, 5);
  // Site 1 allocated two more blocks, and then gave its place to site 3.
  test::LedgerBuilder later;
  later.AddSite(3, 7, 7);
  later.AddSite(2, 26, 3);
  later.header.losses.retired_sites = 1;
  later.header.totals.allocated_objects = 12 + 7 + 26;

  const Baseline baseline(SnapshotOf(earlier));
  Snapshot change = SnapshotOf(later);
  ASSERT_TRUE(baseline.SubtractAllocated(change));
  ASSERT_EQ(change.sites.size(), 3U);
  EXPECT_EQ(change.sites[0].allocated.objects, 7);
  EXPECT_EQ(change.sites[1].allocated.objects, 6);
  EXPECT_EQ(change.stacks[change.sites[2].stack].end, StackEnd::kRetired);
  EXPECT_EQ(change.sites[2].allocated.objects, 2);
}

}  // namespace
}  // namespace heapsift
