#include "profiler/tables/heap_tables.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/validator.h"

namespace heapsift {
namespace {

class HeapTablesTest : public testing::Test {
 protected:
  struct Totals {
    int64_t allocated = 0;
    int64_t live = 0;
    int64_t at_peak = 0;
    bool operator==(const Totals&) const = default;
  };

  void Start(size_t max_memory) {
    tables_->Initialize(filter_, no_ledger_, max_memory, 1, 7);
  }

  void Add(uintptr_t address, size_t size, Frame leaf) {
    const Frame frames[] = {leaf, 0x2000};
    tables_->Add({address, size, SampleWeight(size, 1), 0},
                 {frames, StackEnd::kComplete});
  }

  // Bytes by leaf frame; the entries with no frames are under 0.
  std::map<Frame, Totals> Read() const {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot),
              ReadStatus::kOk);
    std::map<Frame, Totals> totals;
    for (const Snapshot::Site& site : snapshot.sites) {
      if (site.allocated.objects == 0) continue;
      const auto frames = snapshot.Frames(snapshot.stacks[site.stack]);
      Totals& sum = totals[frames.empty() ? 0 : frames[0]];
      sum.allocated += site.allocated.bytes;
      sum.live += site.live.bytes;
      sum.at_peak += site.at_peak.bytes;
    }
    return totals;
  }

  std::string_view BrokenInvariant() const {
    return TablesValidator::Validate(*tables_);
  }

  std::atomic<Ledger*> no_ledger_ = nullptr;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

TEST_F(HeapTablesTest, MatchesAModelUnderRandomOperations) {
  Start(256 << 20);
  std::mt19937_64 random(1);
  std::map<uintptr_t, std::pair<Frame, int64_t>> blocks;
  std::map<Frame, Totals> expected;
  int64_t live = 0;
  int64_t peak = 0;
  for (int i = 0; i < 100000; ++i) {
    if (i % 2500 == 0) {
      ASSERT_EQ(BrokenInvariant(), "") << i;
    }
    const uintptr_t address = 0x10000 + random() % 20000 * 48;
    const auto found = blocks.find(address);
    ASSERT_EQ(tables_->Contains(address), found != blocks.end());
    if (found != blocks.end()) {
      ASSERT_TRUE(filter_.MayContain(reinterpret_cast<void*>(address)));
      if (random() % 8 == 0) {
        tables_->Reattach(tables_->Detach(address));
        continue;
      }
      tables_->Remove(address);
      expected[found->second.first].live -= found->second.second;
      live -= found->second.second;
      blocks.erase(found);
      continue;
    }
    const Frame leaf = 0x1000 + random() % 300;
    const auto size = static_cast<int64_t>(1 + random() % 5000);
    Add(address, size, leaf);
    blocks[address] = {leaf, size};
    expected[leaf].allocated += size;
    expected[leaf].live += size;
    live += size;
    if (live > peak) {
      peak = live;
      for (auto& [frame, totals] : expected) totals.at_peak = totals.live;
    }
  }
  EXPECT_TRUE(Read() == expected);
}

// After a realloc has moved a block, another thread may get its old address.
TEST_F(HeapTablesTest, SupersedesOnlyTheSampleThatItSaw) {
  constexpr uintptr_t kAddress = 0x10000;
  const auto state = [&] {
    return tables_->samples()
        .Find(kAddress)
        .value_or(SampleTable::Seen{})
        .state;
  };
  Start(256 << 20);
  Add(kAddress, 100, 0x1000);
  const SampleTable::State moved_away = state();
  Add(kAddress, 300, 0x1000);

  tables_->Supersede(kAddress, moved_away, 0);
  ASSERT_EQ(Read()[0x1000].live, 300);
  tables_->Supersede(kAddress, state(), 0);
  EXPECT_EQ(Read()[0x1000].live, 0);
  EXPECT_EQ(BrokenInvariant(), "");
}

TEST_F(HeapTablesTest, KeepsTotalsAtTheMemoryCap) {
  constexpr int64_t kBlocks = 200000;
  constexpr size_t kCap = 512 << 10;
  Start(kCap);
  for (int i = 1; i <= kBlocks; ++i) Add(i * size_t{64}, 64, 0x1000 + i);
  Totals sum;
  const auto totals = Read();
  for (const auto& [leaf, site] : totals) {
    sum.allocated += site.allocated;
    sum.live += site.live;
  }
  EXPECT_EQ(sum.allocated, 64 * kBlocks);
  EXPECT_NEAR(static_cast<double>(sum.live) / (64 * kBlocks), 1, 0.1);
  EXPECT_GT(totals.at(0).allocated, 0);
  EXPECT_LE(tables_->records().header().preamble.end, kCap);
  EXPECT_GT(tables_->widened_interval(), 64U);
  EXPECT_EQ(BrokenInvariant(), "");

  for (int i = 1; i <= kBlocks; ++i) tables_->Remove(i * size_t{64});
  EXPECT_EQ(tables_->totals().live_bytes, 0U);
  EXPECT_LT(tables_->widened_interval(), 64U);
  EXPECT_EQ(BrokenInvariant(), "");
}

TEST_F(HeapTablesTest, TheValidatorFindsAMiscountedSite) {
  Start(1 << 20);
  Add(0x40, 8, 0x1000);
  const Frame frames[] = {0x1000, 0x2000};
  const Ref site = tables_->sites().Pin({frames, StackEnd::kComplete}, 8);
  tables_->sites().Unpin(site);
  ASSERT_EQ(BrokenInvariant(), "");
  ++tables_->sites().At(site).counters.live.bytes;
  EXPECT_NE(BrokenInvariant(), "");
}

TEST_F(HeapTablesTest, ALateLeakHasItsNameAfterManyDeadStacks) {
  constexpr int64_t kStacks = 100000;
  constexpr Frame kEarlyLeak = 0x10;
  constexpr Frame kLateLeak = 0x20;
  Start(512 << 10);
  Add(0x10, 100, kEarlyLeak);
  int64_t previous = 0;
  for (int i = 1; i <= kStacks; ++i) {
    Add(0x1000, 64, 0x1000 + i);
    tables_->Remove(0x1000);
    if (i % 5000 != 0) continue;
    int64_t allocated = 0;
    for (const auto& [leaf, site] : Read()) allocated += site.allocated;
    ASSERT_EQ(allocated, previous + 64 * 5000 + (previous == 0 ? 100 : 0));
    previous = allocated;
  }
  Add(0x20, 50, kLateLeak);
  const auto totals = Read();
  EXPECT_EQ(totals.at(kEarlyLeak).live, 100);
  EXPECT_EQ(totals.at(kLateLeak).live, 50);
  EXPECT_EQ(totals.at(0).live, 0);
  EXPECT_EQ(BrokenInvariant(), "");
}

TEST_F(HeapTablesTest, SitesThatChurnOutlastOthers) {
  constexpr Frame kOnceBusy = 0x10;
  constexpr Frame kNowBusy = 0x20;
  constexpr int kStacks = 100000;
  constexpr int kTurn = 200;
  Start(512 << 10);
  // A peak, which none of them is part of.
  Add(0x10, 4096, 0x30);
  tables_->Remove(0x10);
  const auto call = [&](Frame leaf) {
    Add(0x1000, 64, leaf);
    tables_->Free(0x1000, [] { return BlockEnd(); });
  };
  for (int i = 0; i < kStacks / 10; ++i) call(kOnceBusy);
  for (int i = 0; i < kStacks; ++i) {
    call(0x1000 + i);
    // Far too few calls for their share to keep it.
    if (i >= kStacks / 2 && i % kTurn < 2) call(kNowBusy);
  }
  std::map<Frame, Totals> totals = Read();
  EXPECT_EQ(totals[kOnceBusy].allocated, 64 * kStacks / 10);
  EXPECT_EQ(totals[kNowBusy].allocated, 64 * kStacks / kTurn);
  EXPECT_GT(totals[0].allocated, 64 * kStacks * 9 / 10);
  EXPECT_EQ(BrokenInvariant(), "");
}

TEST_F(HeapTablesTest, BusySitesStillGiveWayToALeak) {
  Start(512 << 10);
  for (int i = 0; i < 30000; ++i) {
    Add(0x1000, 64, 0x1000 + i / 2 % 3000);
    tables_->Free(0x1000, [] { return BlockEnd(); });
  }
  for (uintptr_t i = 1; i <= 100; ++i) Add(i * 64, 64, i);
  EXPECT_EQ(Read()[0].live, 0);
}

TEST_F(HeapTablesTest, CountsEachSeenEndByItsAge) {
  constexpr int64_t kBirth = 987'654'321'000'000;
  constexpr int64_t kSecond = 1'000'000'000;
  Start(1 << 20);
  const auto live_for = [&](int64_t nanos, BlockEnd end) {
    const Frame frames[] = {0x10};
    tables_
        ->Add({0x1000, 64, SampleWeight(64, 0.25), kBirth - 3'000'000},
              {frames, StackEnd::kComplete})
        .HandOver(kBirth);
    end.monotonic_nanos = kBirth + nanos;
    EXPECT_TRUE(tables_->Free(0x1000, [&] { return end; }));
  };
  live_for(200, {.is_temporary = true});
  for (int64_t nanos = 2000; nanos < 10 * kSecond; nanos *= 10)
    live_for(nanos, {});
  // The fine ticks wrap in 275 s.
  for (const int64_t seconds : {11, 140, 275, 86400})
    live_for(seconds * kSecond, {});
  live_for(0, {.is_coarse = true, .is_temporary = true});
  live_for(20'000'000, {.is_coarse = true});
  Add(0x1000, 64, 0x20);
  tables_->Remove(0x1000);

  Snapshot snapshot;
  ASSERT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot),
            ReadStatus::kOk);
  ASSERT_EQ(snapshot.sites.size(), 3);
  EXPECT_THAT(snapshot.sites[1].lifetimes.counts,
              testing::ElementsAre(4, 4, 4, 4, 4, 8, 4, 4, 16, 4, 8));
  EXPECT_THAT(snapshot.sites[2].lifetimes.counts, testing::Each(0));
}

TEST_F(HeapTablesTest, ADeepLeakHasItsNameAfterABurstOfShallowStacks) {
  constexpr int kBurst = 3000;
  Start(512 << 10);
  for (int i = 1; i <= kBurst; ++i) Add(i * size_t{64}, 64, 0x1000 + i);
  for (int i = 1; i <= kBurst; ++i) tables_->Remove(i * size_t{64});
  // A new peak, which the burst is no part of.
  Add(0x10, 1 << 20, 0x10);
  const std::vector<Frame> deep(100, 0x20);
  for (uintptr_t i = 1; i <= 100; ++i) {
    tables_->Add({i * 64, 64, SampleWeight(64, 1), 0},
                 {deep, StackEnd::kComplete});
  }
  EXPECT_GT(Read()[0x20].live, 0);
  EXPECT_EQ(BrokenInvariant(), "");
}

TEST_F(HeapTablesTest, BusyThreadsCountApartAndReadersAddThemUp) {
  constexpr int64_t kSize = 1 << 20;
  constexpr int64_t kPairs = OwnShard::kSamplesInBusyTick + 50;
  Start(256 << 20);
  Add(0x1000, 64, 0x20);
  // Each leaves one more block than the last, and only in its lane.
  int64_t left = 0;
  for (int thread = 1; thread <= 3; ++thread) {
    std::thread([&] {
      for (int i = 0; i < kPairs; ++i) {
        Add(0x100000, kSize, 0x10);
        tables_->Remove(0x100000);
      }
      for (int i = 0; i < thread; ++i) Add(++left << 24, kSize, 0x10);
    }).join();
  }
  EXPECT_EQ(tables_->records().header().totals.live_bytes, 64 * Weight::kOne);
  // Another thread frees those, and then the heap stays under its peak.
  tables_->Remove(1 << 24);
  tables_->Remove(6 << 24);
  Add(0x2000, 64, 0x20);

  EXPECT_EQ(BrokenInvariant(), "");
  EXPECT_EQ(Read()[0x10],
            (Totals{(3 * kPairs + 6) * kSize, 4 * kSize, 6 * kSize}));
  LedgerHeader header;
  ASSERT_EQ(ReadLedgerHeader(Records::Source(tables_->records()), header),
            ReadStatus::kOk);
  for (const HeapTotals& totals : {header.totals, tables_->totals()}) {
    EXPECT_EQ(totals.samples, 3 * kPairs + 8);
    EXPECT_EQ(totals.allocated_bytes, (3 * kPairs + 6) * kSize + 128);
    EXPECT_EQ(totals.live_bytes, 4 * kSize + 128);
    EXPECT_EQ(totals.peak_bytes, 6 * kSize + 64);
  }
}

// A signal handler stands for the threads that run while a reader is preempted.
TEST_F(HeapTablesTest, BlocksThatNeverLivedTogetherAreNeverAddedUp) {
  constexpr size_t kLarge = 1 << 20;
  constexpr int kMicrosOfReading = 50;
  Start(256 << 20);
  std::thread(OwnShard::Number).join();
  // The small block counts in the common totals, and the large one in a lane.
  static std::function<void()> swap_block;
  bool is_large = false;
  swap_block = [&] {
    tables_->Remove(0x100000);
    is_large = !is_large;
    Add(0x100000, is_large ? kLarge : 100, 0x10);
  };
  for (size_t i = 0; i < size_t{4} * OwnShard::kSamplesInBusyTick; ++i)
    swap_block();
  signal(SIGALRM, [](int) {
    swap_block();
    ualarm(kMicrosOfReading, 0);
  });
  ualarm(kMicrosOfReading, 0);
  uint64_t most = 0;
  for (int i = 0; i < 300000; ++i) most = std::max(most, tables_->live_bytes());
  signal(SIGALRM, SIG_IGN);
  ualarm(0, 0);
  signal(SIGALRM, SIG_DFL);
  EXPECT_LE(most, kLarge);
}

TEST_F(HeapTablesTest, ARestartedPeakOwesNothingToTheEarlierOne) {
  Start(256 << 20);
  Add(0x1000, 100, 0x10);
  Add(0x2000, 900, 0x20);
  tables_->Remove(0x2000);
  tables_->RestartPeak();
  tables_->Remove(0x1000);
  EXPECT_EQ(tables_->totals().peak_bytes, 100);
  EXPECT_EQ(Read()[0x10].at_peak, 100);
  EXPECT_EQ(Read()[0x20].at_peak, 0);

  // Not even when it comes to the same height.
  Add(0x3000, 1000, 0x30);
  tables_->Remove(0x3000);
  EXPECT_EQ(tables_->totals().peak_bytes, 1000);
  EXPECT_EQ(Read()[0x10].at_peak, 0);
  EXPECT_EQ(Read()[0x20].at_peak, 0);
  EXPECT_EQ(Read()[0x30].at_peak, 1000);
}

TEST_F(HeapTablesTest, TheFilterGrowsAndForgetsNoSample) {
  constexpr uintptr_t kBlocks = 50000;
  Start(256 << 20);
  for (uintptr_t i = 1; i <= kBlocks; ++i) {
    Add(i * 4112, 8, 0x1000);
    const uintptr_t earlier = (i / 2 + 1) * 4112;
    ASSERT_TRUE(filter_.MayContain(reinterpret_cast<void*>(earlier))) << i;
  }
  EXPECT_EQ(BrokenInvariant(), "");
  std::mt19937_64 random(1);
  int false_positives = 0;
  for (int i = 0; i < 10000; ++i) {
    const uintptr_t address = (uintptr_t{1} << 40) + (random() >> 32 << 4);
    if (filter_.MayContain(reinterpret_cast<void*>(address))) ++false_positives;
  }
  EXPECT_LT(false_positives, 500);
}

TEST_F(HeapTablesTest, ReadersNeedNoLockWhileTheTablesGrow) {
  Start(256 << 20);
  Add(0x40, 8, 0x1000);
  std::atomic<bool> done = false;
  std::thread writer([&] {
    for (int i = 2; i < 200000; ++i) Add(i * size_t{64}, 8, 0x1000 + i % 100);
    done = true;
  });
  int64_t previous = 0;
  int misses = 0;
  do {
    for (int i = 0; i < 10000; ++i) misses += tables_->Contains(0x40) ? 0 : 1;
    const int64_t allocated = Read()[0x1000].allocated;
    EXPECT_GE(allocated, previous);
    previous = allocated;
  } while (!done);
  writer.join();
  EXPECT_EQ(misses, 0);
}

}  // namespace
}  // namespace heapsift
