// The real tables and verdicts, under a clock that the test sets.

#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "base/system.h"
#include "cli/analysis/explanation.h"
#include "cli/testing/hand_made.h"
#include "gtest/gtest.h"
#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/heap_tables.h"
#include "tests/growth/score.h"
#include "tests/growth/shapes.h"

namespace heapsift::test {
namespace {

constexpr size_t kInterval = 512 << 10;
constexpr int64_t kStart = 1000 * kNanosPerSecond;
constexpr double kMiB = 1 << 20;

class SimulatedHeap final : public Heap {
 public:
  explicit SimulatedHeap(uint64_t seed) : random_(seed) {
    tables_->Initialize(filter_, no_ledger_, 256 << 20, 1, seed);
    ProcessIdentity process{};
    process.start_monotonic_nanos = kStart;
    tables_->SetProcess(process);
    tables_->SetInterval(kInterval, kStart);
  }

  void SetTime(double seconds) {
    now_ = kStart + std::llround(seconds * kNanosPerSecond);
  }

  void* Resize(size_t shape, void* block, size_t size) override {
    const auto old = reinterpret_cast<uintptr_t>(block);
    if (size == 0) {
      tables_->Remove(old);
      return nullptr;
    }
    // As realloc does it.
    if (const Handle slot = old != 0 ? tables_->Detach(old, now_, SIZE_MAX) : 0)
      tables_->Release(slot);
    address_ += 16;
    const double probability =
        SampleProbability(static_cast<double>(size), kInterval);
    if (random_.Uniform() <= probability) {
      const heapsift::Frame leaf = shape + 1;
      tables_->Add({address_, size, SampleWeight(size, probability), now_},
                   {{&leaf, 1}, StackEnd::kComplete});
    }
    return reinterpret_cast<void*>(
        address_);  // NOLINT(performance-no-int-to-ptr)
  }

  cli::Capture Read() const {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot,
                           {.samples = true}),
              ReadStatus::kOk);
    return cli::CaptureOfSnapshot(std::move(snapshot), now_);
  }
  double peak() const {
    return static_cast<double>(tables_->totals().peak_bytes);
  }

 private:
  Random random_;
  int64_t now_ = kStart;
  uintptr_t address_ = 0;
  std::atomic<Ledger*> no_ledger_ = nullptr;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

TEST(SimulationTest, TellsLeaksFromTheRestInLivesOfMinutesToWeeks) {
  constexpr int kLives = 200;
  constexpr int kSteps = 2000;
  Score score;
  for (int seed = 0; seed < kLives; ++seed) {
    const double life =
        60 * std::pow(40'000, static_cast<double>(seed) / kLives);
    SimulatedHeap heap(seed);
    std::vector<Player> players;
    for (size_t shape = 0; shape < kShapeCount; ++shape)
      players.emplace_back(shape, seed, kInterval);
    for (int step = 1; step <= kSteps; ++step) {
      const double time = static_cast<double>(step) / kSteps;
      heap.SetTime(time * life);
      for (Player& player : players) player.AdvanceTo(time, heap);
    }
    const cli::Capture capture = heap.Read();
    const Snapshot& records = capture.stacks.records;
    const cli::Explanation explanation(capture);
    for (const cli::Finding& finding : explanation.findings) {
      const size_t shape = records.Frames(records.stacks[finding.stack])[0] - 1;
      score.Add(shape, players[shape], finding.samples,
                finding.trend.bytes_per_second * life);
    }
  }
  score.ExpectGood();
}

// 100 MiB, replaced block by block. `spike` more is held for a moment.
double PeakOfSteadyHeap(uint64_t seed, int turnovers, double spike) {
  constexpr size_t kBlock = 32 << 10;
  SimulatedHeap heap(seed);
  std::vector<void*> blocks(3200);
  for (int turn = 0; turn < turnovers; ++turn) {
    for (void*& block : blocks) block = heap.Resize(0, block, kBlock);
    if (turn != turnovers / 2) continue;
    std::vector<void*> more(static_cast<size_t>(spike) / kBlock);
    for (void*& block : more) block = heap.Resize(1, nullptr, kBlock);
    for (void* block : more) heap.Resize(1, block, 0);
  }
  for (void* block : blocks) heap.Resize(0, block, 0);
  return heap.peak();
}

TEST(SimulationTest, ThePeakIsNotTheMaximumOfTheNoise) {
  double sum = 0;
  for (int seed = 0; seed < 100; ++seed) sum += PeakOfSteadyHeap(seed, 100, 0);
  EXPECT_NEAR(sum / 100, 100 * kMiB, 3 * kMiB);
}

TEST(SimulationTest, AShortSpikeIsThePeak) {
  int caught = 0;
  for (int seed = 0; seed < 100; ++seed)
    caught += PeakOfSteadyHeap(seed, 30, 60 * kMiB) > 135 * kMiB ? 1 : 0;
  EXPECT_GE(caught, 95);
}

}  // namespace

}  // namespace heapsift::test
