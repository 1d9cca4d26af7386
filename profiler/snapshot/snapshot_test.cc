#include "profiler/snapshot/snapshot.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#include "base/text.h"
#include "profiler/ledger/ledger_format.h"

namespace heapsift {
namespace {

// Left by a process that leaked ten blocks of 1000 bytes, allocated and freed
// 50000, and was killed. Released files must stay readable: never replace it.
std::string Version1() {
  std::ifstream file("profiler/snapshot/testdata/version1.ledger",
                     std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

SnapshotStatus StatusOf(const std::string& bytes) {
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
  ASSERT_EQ(TakeSnapshot(StringSource(Version1()), snapshot),
            SnapshotStatus::kOk);
  EXPECT_STREQ(snapshot.header.process.program, "leaky");
  EXPECT_EQ(snapshot.header.settings.interval, 1U);
  EXPECT_EQ(snapshot.header.totals.samples, 11U);
  EXPECT_EQ(snapshot.header.totals.peak_bytes, 60000 * Weight::kOne);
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

TEST(Snapshot, CountsOnlySamplesBornInTheRange) {
  Snapshot snapshot;
  ASSERT_EQ(TakeSnapshot(StringSource(Version1()), snapshot, {.first = 1}),
            SnapshotStatus::kOk);
  EXPECT_EQ(snapshot.sites[1].live.bytes, 10000);
  ASSERT_EQ(TakeSnapshot(StringSource(Version1()), snapshot, {.last = 1}),
            SnapshotStatus::kOk);
  EXPECT_EQ(snapshot.sites[1].live.bytes, 0);
}

TEST(Snapshot, NamesWhatIsWrongWithAFile) {
  const std::string good = Version1();
  for (size_t size = 0; size < good.size(); size += 7) {
    ASSERT_EQ(StatusOf(good.substr(0, size)), SnapshotStatus::kTruncated)
        << size;
  }
  EXPECT_EQ(StatusOf(With(good, 0, 'H')), SnapshotStatus::kNotRecords);
  EXPECT_EQ(StatusOf(With(good, offsetof(RecordsHeader, version),
                          kRecordsVersion + 1)),
            SnapshotStatus::kNewerFormat);
  EXPECT_EQ(StatusOf(With(good, offsetof(RecordsHeader, end), ~uint64_t{7})),
            SnapshotStatus::kCorrupt);
  EXPECT_EQ(StatusOf(With(good, sizeof(RecordsHeader),
                          RecordHeader{RecordType::kPadding, 0})),
            SnapshotStatus::kCorrupt);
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
