// The peak of the real tables, for heaps whose true peak is known.

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/heap_tables.h"

namespace heapsift {
namespace {

// Sizes are in MiB.
class SampledHeap {
 public:
  // The address of each block, or 0 if it is no sample.
  using Pool = std::vector<uintptr_t>;

  explicit SampledHeap(uint64_t seed) : random_(seed) {
    tables_->Initialize(filter_, no_ledger_, 256 << 20, 1, seed);
    tables_->fields().SetInterval(kInterval, 0);
  }

  void Resize(Pool& pool, double size) {
    const auto count = static_cast<size_t>(size * kMiB / kBlock);
    while (pool.size() < count) pool.push_back(Allocate());
    for (; pool.size() > count; pool.pop_back()) Free(pool.back());
  }
  void ReplaceInOrder(Pool& pool, int turnovers) {
    for (int i = 0; i < turnovers; ++i) {
      for (uintptr_t& block : pool) Replace(block);
    }
  }
  void ReplaceAtRandom(Pool& pool, double turnovers) {
    const auto count =
        static_cast<size_t>(turnovers * static_cast<double>(pool.size()));
    for (size_t i = 0; i < count; ++i) {
      Replace(pool[random_.Next() % pool.size()]);
    }
  }
  void Drift(Pool& pool, double from, double to, double turnovers) {
    constexpr int kSteps = 200;
    for (int step = 1; step <= kSteps; ++step) {
      Resize(pool, from + (to - from) * step / kSteps);
      ReplaceAtRandom(pool, turnovers / kSteps);
    }
  }

  double estimate() const { return InMiB(tables_->live_bytes()); }
  double peak() const { return InMiB(tables_->totals().peak_bytes); }
  double SumOfSitesAtPeak() const {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot),
              ReadStatus::kOk);
    uint64_t sum = 0;
    for (const Snapshot::Site& site : snapshot.sites) sum += site.at_peak.bytes;
    return InMiB(sum);
  }

 private:
  static constexpr double kMiB = 1 << 20;
  static constexpr size_t kInterval = 512 << 10;
  static constexpr size_t kBlock = 32 << 10;

  static double InMiB(uint64_t bytes) {
    return static_cast<double>(bytes) / kMiB;
  }
  uintptr_t Allocate() {
    if (random_.Uniform() > probability_) return 0;
    const Frame leaf = 1 + random_.Next() % 5;
    tables_->Add(
        {address_ += 16, kBlock, SampleWeight(kBlock, probability_), 0},
        {{&leaf, 1}, StackEnd::kComplete});
    return address_;
  }
  void Free(uintptr_t block) {
    if (block != 0) tables_->Remove(block);
  }
  void Replace(uintptr_t& block) {
    Free(block);
    block = Allocate();
  }

  const double probability_ = SampleProbability(kBlock, kInterval);
  Random random_;
  uintptr_t address_ = 0;
  std::atomic<Ledger*> no_ledger_ = nullptr;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

using Pool = SampledHeap::Pool;

// Of one life for each seed. It starts with 100 MiB, and ends with none.
class Peaks {
 public:
  Peaks(int seeds, const std::function<void(SampledHeap&, Pool&)>& live) {
    for (int seed = 0; seed < seeds; ++seed) {
      SampledHeap heap(seed);
      Pool pool;
      heap.Resize(pool, 100);
      live(heap, pool);
      heap.Resize(pool, 0);
      peaks_.push_back(heap.peak());
      EXPECT_NEAR(heap.SumOfSitesAtPeak(), heap.peak(), 0.001) << seed;
    }
  }

  double mean() const {
    return std::reduce(peaks_.begin(), peaks_.end()) / count();
  }
  double ShareBetween(double least, double most) const {
    const auto is_between = [&](double peak) {
      return peak >= least && peak <= most;
    };
    return static_cast<double>(std::ranges::count_if(peaks_, is_between)) /
           count();
  }
  double ShareNear(double truth) const {
    return ShareBetween(0.85 * truth, 1.15 * truth);
  }

 private:
  double count() const { return static_cast<double>(peaks_.size()); }

  std::vector<double> peaks_;
};

TEST(ManyPeaksTest, IsNotTheMaximumOfTheNoise) {
  const Peaks peaks(100, [](SampledHeap& heap, Pool& pool) {
    heap.ReplaceInOrder(pool, 100);
  });
  EXPECT_GE(peaks.ShareNear(100), 0.9);
  // That maximum is 120. A first estimate that was low gets raised, and one
  // that was high stays, so the mean is high by most of a standard error.
  EXPECT_NEAR(peaks.mean(), 100, 7);
}

TEST(ManyPeaksTest, DoesNotCreepUpInALongLife) {
  const auto after = [](int turnovers) {
    return Peaks(10, [=](SampledHeap& heap,
                         Pool& pool) { heap.ReplaceAtRandom(pool, turnovers); })
        .mean();
  };
  // The same lives. The maximum of the noise would gain 5.
  EXPECT_LT(after(2000) - after(200), 2.5);
}

// Requests come and go hundreds of times while the cache turns over once.
TEST(ManyPeaksTest, ABusyPartDoesNotPassForTheTurnoverOfTheRest) {
  const Peaks peaks(20, [](SampledHeap& heap, Pool& cache) {
    Pool requests;
    heap.Resize(requests, 5);
    for (int i = 0; i < 3000; ++i) {
      heap.ReplaceAtRandom(cache, 0.01);
      heap.ReplaceAtRandom(requests, 4);
    }
    heap.Resize(requests, 0);
  });
  EXPECT_NEAR(peaks.mean(), 105, 7);
}

TEST(ManyPeaksTest, FollowsASlowRiseInABusyHeap) {
  const Peaks peaks(100, [](SampledHeap& heap, Pool& pool) {
    heap.ReplaceAtRandom(pool, 30);
    heap.Drift(pool, 100, 130, 10);
    heap.Drift(pool, 130, 100, 2.5);
  });
  EXPECT_GE(peaks.ShareNear(130), 0.9);
  // A mean over three turns lags, and the heap gains 4 MiB in each.
  EXPECT_NEAR(peaks.mean(), 130, 12);
}

TEST(ManyPeaksTest, FollowsASmallRiseIfItLasts) {
  const Peaks peaks(20, [](SampledHeap& heap, Pool& pool) {
    heap.Drift(pool, 100, 120, 300);
    heap.ReplaceAtRandom(pool, 100);
  });
  EXPECT_GE(peaks.ShareBetween(113, 130), 0.9);
}

TEST(ManyPeaksTest, AShortSpikeIsThePeak) {
  const Peaks peaks(100, [](SampledHeap& heap, Pool& pool) {
    heap.ReplaceInOrder(pool, 16);
    Pool spike;
    heap.Resize(spike, 60);
    heap.Resize(spike, 0);
    heap.ReplaceInOrder(pool, 14);
  });
  EXPECT_GE(peaks.ShareBetween(135, INFINITY), 0.95);
}

TEST(PeakTest, FollowsAHeapThatOnlyGrowsExactly) {
  SampledHeap heap(1);
  Pool pool;
  heap.Resize(pool, 300);
  const double highest = heap.estimate();
  heap.Resize(pool, 0);
  EXPECT_EQ(heap.peak(), highest);
}

}  // namespace
}  // namespace heapsift
