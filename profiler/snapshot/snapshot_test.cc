#include "profiler/snapshot/snapshot.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <functional>
#include <string>

#include "base/text.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/format/version1.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/snapshot/testing/ledgers.h"

namespace heapsift {
namespace {

using test::StoredVersion1Ledger;

ReadStatus StatusOf(const std::string& bytes) {
  Snapshot snapshot;
  return TakeSnapshot(StringSource(bytes), snapshot);
}

template <typename T>
std::string With(std::string bytes, size_t offset, T value) {
  memcpy(&bytes[offset], &value, sizeof value);
  return bytes;
}

TEST(Snapshot, ReadsAStoredVersion1Ledger) {
  Snapshot snapshot;
  ASSERT_EQ(TakeSnapshot(StringSource(StoredVersion1Ledger()), snapshot),
            ReadStatus::kOk);
  EXPECT_STREQ(snapshot.header.process.program, "leaky");
  EXPECT_EQ(snapshot.header.settings.interval, 1U);
  EXPECT_EQ(snapshot.header.totals.samples, 11U);
  EXPECT_EQ(snapshot.header.totals.peak_bytes, 60000U);
  ASSERT_EQ(snapshot.modules.size(), 2U);
  EXPECT_EQ(snapshot.Path(snapshot.modules[0]), "/usr/local/bin/leaky");
  EXPECT_EQ(TextBuffer<64>(HexBytes{snapshot.modules[0].build_id()}).view(),
            "bd6b22b6c51ccf6b9efcb72ee616424c9101a8ae");

  ASSERT_EQ(snapshot.sites.size(), 3U);  // The overflow entry comes first.
  const Snapshot::Site& leak = snapshot.sites[1];
  EXPECT_EQ(leak.size_label(), 1024U);
  EXPECT_EQ(leak.live.objects, 10);
  EXPECT_EQ(leak.live.bytes, 10000);
  EXPECT_EQ(snapshot.stacks[leak.stack].depth, 5);
  EXPECT_EQ(snapshot.stacks[leak.stack].end, StackEnd::kComplete);
  const Snapshot::Site& spike = snapshot.sites[2];
  EXPECT_EQ(spike.allocated.bytes, 50000);
  EXPECT_EQ(spike.at_peak.bytes, 50000);
  EXPECT_EQ(spike.live.bytes, 0);
}

TEST(Snapshot, ReadsAStoredVersion2Ledger) {
  Snapshot snapshot;
  ASSERT_EQ(TakeSnapshot(StringSource(test::StoredVersion2Ledger()), snapshot,
                         {.samples = true, .regions = true}),
            ReadStatus::kOk);
  const LedgerHeader& header = snapshot.header;
  EXPECT_STREQ(header.process.program, "leaky");
  EXPECT_TRUE(header.was_killed());
  EXPECT_EQ(header.totals.live_bytes, 10000U);
  EXPECT_EQ(header.totals.peak_bytes, 60000U);
  EXPECT_EQ(header.host.allocator, AllocatorKind::kGlibc);
  // Its header ends before these, where its first record begins.
  EXPECT_EQ(header.bypass(), Bypass::kNone);
  EXPECT_EQ(header.notices.failed_allocations, 0U);
  EXPECT_EQ(header.notices.last_failure_site, 0U);
  EXPECT_EQ(header.end_monotonic_nanos, 0);
  EXPECT_EQ(snapshot.Path(snapshot.modules[0]), "/usr/local/bin/leaky");
  ASSERT_EQ(snapshot.samples.size(), 10U);
  EXPECT_EQ(snapshot.sites[snapshot.samples[0].site].live.bytes, 10000);
  ASSERT_EQ(snapshot.regions.size(), 1U);
  EXPECT_EQ(snapshot.regions[0].size, 1U << 20);
}

TEST(Snapshot, CountsOnlyTheChosenSamples) {
  Snapshot snapshot;
  ASSERT_EQ(TakeSnapshot(StringSource(StoredVersion1Ledger()), snapshot,
                         {.samples = true}),
            ReadStatus::kOk);
  EXPECT_EQ(snapshot.samples.size(), 10U);
  const auto is_late = [](const Snapshot::Sample& sample) {
    return sample.birth_monotonic_nanos >= kNanosPerTick;
  };
  ASSERT_TRUE(CountOnlySamples(snapshot, is_late));
  EXPECT_EQ(snapshot.sites[1].live.bytes, 10000);
  ASSERT_TRUE(CountOnlySamples(snapshot, std::not_fn(is_late)));
  EXPECT_EQ(snapshot.sites[1].live.bytes, 0);
}

TEST(Snapshot, NamesWhatIsWrongWithAFile) {
  const std::string good = StoredVersion1Ledger();
  for (size_t size = 0; size < good.size(); size += 7) {
    ASSERT_EQ(StatusOf(good.substr(0, size)), ReadStatus::kTruncated) << size;
  }
  EXPECT_EQ(StatusOf(With(good, 0, 'H')), ReadStatus::kNotALedger);
  EXPECT_EQ(StatusOf(With(good, offsetof(Preamble, version),
                          kNewestLedgerVersion + 1)),
            ReadStatus::kNewerFormat);
  EXPECT_EQ(StatusOf(With(good, offsetof(Preamble, end), ~uint64_t{7})),
            ReadStatus::kCorrupt);
  EXPECT_EQ(StatusOf(With(good, sizeof(v1::Header),
                          v1::RecordHeader{v1::RecordType::kPadding, 0})),
            ReadStatus::kCorrupt);
}

TEST(ControlWord, CarriesAnIntervalAndRefusesDamage) {
  EXPECT_EQ(IntervalInControlWord(0), std::nullopt);
  const uint64_t pause = MakeControlWord(0, 0);
  EXPECT_EQ(IntervalInControlWord(pause), 0U);
  EXPECT_NE(MakeControlWord(0, pause), pause);
  const uint64_t word = MakeControlWord(65536, pause);
  EXPECT_EQ(IntervalInControlWord(word), 65536U);
  for (int bit = 0; bit < 64; ++bit) {
    EXPECT_EQ(IntervalInControlWord(word ^ uint64_t{1} << bit), std::nullopt)
        << bit;
  }
}

}  // namespace
}  // namespace heapsift
