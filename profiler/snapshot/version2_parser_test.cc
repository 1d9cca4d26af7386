#include <gtest/gtest.h>

#include <string>

#include "profiler/snapshot/take_snapshot.h"
#include "profiler/snapshot/testing/ledgers.h"

namespace heapsift {
namespace {

using test::LedgerBuilder;
using test::LedgerWithEveryRecord;

Snapshot Read(const std::string& bytes, SnapshotScope scope = {}) {
  Snapshot snapshot;
  EXPECT_EQ(TakeSnapshot(StringSource(bytes), snapshot, scope),
            ReadStatus::kOk);
  return snapshot;
}

std::string WithRecordBetweenSites(uint32_t type) {
  LedgerBuilder ledger;
  ledger.AddSite(1, 3, 2);
  ledger.Add(static_cast<v2::RecordType>(type), v2::Record{},
             "from the future");
  ledger.AddSite(2, 5, 4);
  return ledger.bytes();
}

TEST(Version2, SkipsAnUnknownRecordThatIsMarkedSkippable) {
  const Snapshot snapshot = Read(WithRecordBetweenSites(v2::kSkippable | 99));
  ASSERT_EQ(snapshot.sites.size(), 2U);
  EXPECT_EQ(snapshot.sites[0].live.bytes, 200);
  EXPECT_EQ(snapshot.sites[1].live.bytes, 400);
}

TEST(Version2, RefusesAnyOtherUnknownRecord) {
  Snapshot snapshot;
  EXPECT_EQ(TakeSnapshot(StringSource(WithRecordBetweenSites(99)), snapshot),
            ReadStatus::kCorrupt);
}

TEST(Version2, ReadsALongerHeaderAndLongerSlots) {
  const Snapshot snapshot =
      Read(LedgerWithEveryRecord().bytes(/*growth=*/24), {.samples = true});
  EXPECT_EQ(snapshot.header.process.parent_pid, 77U);
  ASSERT_EQ(snapshot.samples.size(), 1U);
  const Snapshot::Sample& sample = snapshot.samples[0];
  EXPECT_EQ(snapshot.sites[sample.site].id, 1U);
  EXPECT_EQ(sample.address, 0x5000U);
  EXPECT_EQ(sample.size, 100U);
  EXPECT_EQ(sample.birth_monotonic_nanos, 3'000'000'000);
  EXPECT_EQ(sample.first_birth_monotonic_nanos(), 1'800'000'000);
  EXPECT_EQ(sample.generation, 2U);
  EXPECT_EQ(sample.weight.bytes, 200 * Weight::kOne);
}

TEST(Version2, ReadsSlotsThatEndAtTheirState) {
  constexpr uint32_t kStride = offsetof(v2::SampleSlot, age_at_birth);
  v2::SampleSlot slot = {};
  slot.address = 0x5000;
  slot.birth.tick = 30;
  slot.state.site = 1;
  const std::string bytes(reinterpret_cast<const char*>(&slot), kStride);
  LedgerBuilder ledger;
  ledger.AddSite(1, 3, 2);
  ledger.Add(v2::RecordType::kSampleBlock, v2::SlotBlockRecord{{}, 2, kStride},
             bytes + bytes);
  const Snapshot snapshot = Read(ledger.bytes(), {.samples = true});
  ASSERT_EQ(snapshot.samples.size(), 2U);
  for (const Snapshot::Sample& sample : snapshot.samples) {
    EXPECT_EQ(sample.first_birth_monotonic_nanos(), 3'000'000'000);
  }
}

TEST(Version2, WhatFollowsAnOlderSitesFramesIsNoLifetimes) {
  v2::SiteRecord site{};
  site.shape.depth = 1;
  LedgerBuilder ledger;
  ledger.Add(v2::RecordType::kSite, site, std::string(20 * kWordSize, '\x01'));
  const Snapshot snapshot = Read(ledger.bytes());
  for (const float count : snapshot.sites[0].lifetimes.counts)
    EXPECT_EQ(count, 0);
}

TEST(Version2, KnowsASitesNoiseWithoutKeepingItsSamples) {
  // One sample stands for two blocks of 100 bytes.
  EXPECT_EQ(Read(LedgerWithEveryRecord().bytes()).sites[0].variance_per_byte,
            100);
}

TEST(Version2, KeepsKindsOfSiteApart) {
  const std::string bytes = LedgerWithEveryRecord().bytes();
  const Snapshot heap = Read(bytes);
  ASSERT_EQ(heap.sites.size(), 1U);
  EXPECT_EQ(heap.sites[0].live.objects, 2);
  const Snapshot whole = Read(bytes, {.regions = true});
  ASSERT_EQ(whole.regions.size(), 1U);
  const Snapshot::Region& mapping = whole.regions[0];
  EXPECT_EQ(whole.sites[mapping.site].kind, SiteKind::kMapping);
  EXPECT_EQ(mapping.size, 0x2000U);
  EXPECT_EQ(mapping.order, 6U);
  EXPECT_TRUE(mapping.Is(v2::RegionSlot::kShared));
}

TEST(Version2, ReadsSyntheticFramesLabelsAndHistory) {
  const Snapshot snapshot =
      Read(LedgerWithEveryRecord().bytes(), {.samples = true});
  ASSERT_EQ(snapshot.synthetic_frames.size(), 1U);
  EXPECT_EQ(snapshot.Text(snapshot.synthetic_frames[0].function), "handle");
  EXPECT_EQ(snapshot.Text(snapshot.synthetic_frames[0].file), "app.py");
  EXPECT_EQ(snapshot.synthetic_frames[0].line, 12U);
  EXPECT_EQ(snapshot.synthetic_frames[0].runtime, kRubyId);
  ASSERT_EQ(snapshot.labels.size(), 1U);
  EXPECT_EQ(snapshot.labels[0].label_set, 4U);
  EXPECT_EQ(snapshot.Text(snapshot.labels[0].key), "thread");
  EXPECT_EQ(snapshot.Text(snapshot.labels[0].value), "worker");
  ASSERT_EQ(snapshot.history.size(), 1U);
  EXPECT_EQ(snapshot.history[0].site_id, 1U);
  EXPECT_EQ(snapshot.history[0].live_bytes, 200U);
}

}  // namespace
}  // namespace heapsift
