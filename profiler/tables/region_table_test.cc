#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/heap_tables.h"
#include "profiler/tables/validator.h"

namespace heapsift {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kBase = uint64_t{1} << 40;

class RegionTableTest : public testing::Test {
 protected:
  // The leaf of each mapped page's stack.
  using Pages = std::map<uint64_t, Frame>;

  void Start(size_t max_memory) {
    tables_->Initialize(filter_, no_ledger_, max_memory, 1, 7);
  }

  void Map(uint64_t page, uint64_t count, Frame leaf) {
    RegionTable& regions = tables_->regions();
    regions.AddMapping(
        {kBase + page * kPage, count * kPage, {regions.TakeOrder(), 0}, {}},
        tables_->sites().PinForRegion({{&leaf, 1}, StackEnd::kComplete},
                                      SiteKind::kMapping),
        /*may_replace=*/true);
  }

  void Unmap(uint64_t page, uint64_t count, uint64_t newest = UINT64_MAX) {
    tables_->regions().RemoveMappings(kBase + page * kPage, count * kPage,
                                      newest);
  }

  Snapshot Take() const {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot,
                           {.regions = true}),
              ReadStatus::kOk);
    return snapshot;
  }

  Pages Read() const {
    EXPECT_EQ(TablesValidator::Validate(*tables_), "");
    const Snapshot snapshot = Take();
    Pages pages;
    for (const Snapshot::Region& region : snapshot.regions) {
      const Frame leaf = snapshot.Frames(
          snapshot.stacks[snapshot.sites[region.site].stack])[0];
      for (uint64_t offset = 0; offset < region.size; offset += kPage) {
        EXPECT_TRUE(
            pages.emplace((region.address + offset - kBase) / kPage, leaf)
                .second);
      }
    }
    return pages;
  }

  std::atomic<Ledger*> no_ledger_ = nullptr;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

TEST_F(RegionTableTest, MatchesAModelUnderRandomCuts) {
  Start(64 << 20);
  std::mt19937_64 random(1);
  Pages model;
  for (int step = 1; step <= 5000; ++step) {
    const uint64_t first = random() % 4000;
    const uint64_t count = 1 + random() % (uint64_t{1} << random() % 10);
    const Frame leaf = random() % 3 == 0 ? 0 : 0x1000 + random() % 20;
    leaf != 0 ? Map(first, count, leaf) : Unmap(first, count);
    model.erase(model.lower_bound(first), model.lower_bound(first + count));
    for (uint64_t i = 0; leaf != 0 && i < count; ++i) model[first + i] = leaf;
    if (step % 250 == 0) {
      ASSERT_EQ(Read(), model) << step;
    }
  }
}

// Large cuts through thousands of scattered mappings must search past gaps.
TEST_F(RegionTableTest, MatchesAModelAcrossGapsAtEveryScale) {
  Start(256 << 20);
  std::mt19937_64 random(2);
  const auto up_to_bits = [&](int bits) {
    return 1 + random() % (uint64_t{1} << random() % bits);
  };
  Pages expected;
  for (int round = 0; round < 40; ++round) {
    for (int i = 0; i < 500; ++i) {
      const uint64_t page = up_to_bits(28);
      const uint64_t count = up_to_bits(7);
      const Frame leaf = 0x1000 + random() % 50;
      Map(page, count, leaf);
      for (uint64_t at = page; at < page + count; ++at) expected[at] = leaf;
    }
    for (int i = 0; i < 5; ++i) {
      const uint64_t page = up_to_bits(28);
      const uint64_t count = up_to_bits(26);
      Unmap(page, count);
      expected.erase(expected.lower_bound(page),
                     expected.lower_bound(page + count));
    }
    if (round % 8 == 7) {
      ASSERT_TRUE(Read() == expected) << round;
    }
  }
}

TEST_F(RegionTableTest, ALateRemovalSparesAMappingThatCameAfterItsCall) {
  Start(64 << 20);
  Map(0, 2, 0x1000);
  const uint64_t before_call = tables_->regions().last_order();
  Map(1, 1, 0x2000);
  Unmap(0, 2, before_call);
  EXPECT_EQ(Read(), (Pages{{1, 0x2000}}));
}

TEST_F(RegionTableTest, ThreadsCutOneMappingApart) {
  Start(64 << 20);
  constexpr uint64_t kThreads = 4;
  constexpr uint64_t kPages = 2000;
  Map(0, kPages, 0x1000);
  std::vector<std::jthread> threads;
  for (uint64_t first = 0; first < kThreads; ++first) {
    threads.emplace_back([this, first] {
      for (uint64_t page = 2 * first; page < kPages; page += 2 * kThreads)
        Unmap(page, 1);
    });
  }
  threads.clear();
  // A lost race may leave a stale region, but never loses a real one.
  const Snapshot snapshot = Take();
  std::vector<bool> mapped(kPages);
  for (const Snapshot::Region& region : snapshot.regions) {
    std::fill_n(mapped.begin() +
                    static_cast<ptrdiff_t>((region.address - kBase) / kPage),
                region.size / kPage, true);
  }
  for (uint64_t page = 1; page < kPages; page += 2) ASSERT_TRUE(mapped[page]);
  Unmap(0, kPages);
  EXPECT_EQ(Read(), Pages());
}

TEST_F(RegionTableTest, AThreadKeepsOnlyItsLastDetachment) {
  Start(64 << 20);
  using Slot = v2::RegionSlot;
  const auto add = [&](uint16_t flags) {
    RegionTable& regions = tables_->regions();
    regions.AddThread({kBase, 0, {regions.TakeOrder(), flags}, {}},
                      tables_->sites().PinForRegion(
                          {{}, StackEnd::kNotCaptured}, SiteKind::kThread));
  };
  add(Slot::kThread);
  for (int i = 0; i < 100; ++i) add(Slot::kThread | Slot::kDetachment);
  EXPECT_EQ(Take().regions.size(), 2);
  add(Slot::kThread);
  EXPECT_EQ(Take().regions.size(), 1);
}

TEST_F(RegionTableTest, CountsWhatTheCapLeavesOut) {
  Start(1 << 20);
  constexpr uint64_t kMappings = 10'000;
  for (uint64_t i = 0; i < kMappings; ++i) Map(i, 1, 0x1000);
  const uint64_t missed = Take().header.host.missed_regions;
  EXPECT_GT(missed, 0);
  EXPECT_EQ(Read().size() + missed, kMappings);
}

}  // namespace
}  // namespace heapsift
