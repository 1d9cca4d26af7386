// The real tables and verdicts, under a clock that the test sets.
//
// GROWTH_SEEDS=FIRST,COUNT scores each set of scenes on those lives.
// GROWTH_WITHOUT_RSS=1 hides RSS, as in a ledger that has no history of it.

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "base/system.h"
#include "cli/analysis/explanation.h"
#include "cli/testing/hand_made.h"
#include "gtest/gtest.h"
#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/heap_tables.h"
#include "tests/growth/application_scenes.h"
#include "tests/growth/backend_scenes.h"
#include "tests/growth/composed_scene.h"
#include "tests/growth/job_scenes.h"
#include "tests/growth/platform_scenes.h"
#include "tests/growth/score.h"
#include "tests/growth/service_scenes.h"
#include "tests/growth/system_scenes.h"

namespace heapsift::test {
namespace {

constexpr size_t kInterval = 512 << 10;
constexpr int64_t kStart = 1000 * kNanosPerSecond;

// The real tables, and a rough model of an allocator for RSS: blocks have some
// overhead, and what is freed is given back either at once or never.
class SimulatedProcess final : public Heap {
 public:
  explicit SimulatedProcess(uint64_t seed)
      : random_(seed),
        overhead_(1 + random_.Uniform() / 4),
        gives_back_(random_.Uniform() < 0.5) {
    tables_->Initialize(filter_, no_ledger_, 256 << 20, 1, seed);
    ProcessIdentity process{};
    process.start_monotonic_nanos = kStart;
    tables_->fields().SetProcess(process);
    tables_->fields().SetInterval(kInterval, kStart);
  }

  void MoveTo(double seconds) {
    now_ = kStart + std::llround(seconds * kNanosPerSecond);
  }

  void* Resize(void* old, size_t size, uint32_t caller) override {
    double old_size = 0;
    if (const auto* block = static_cast<const Block*>(old)) {
      old_size = static_cast<double>(block->size);
      // As free and realloc do it.
      const auto address = reinterpret_cast<uintptr_t>(block);
      if (block->is_sample && size == 0) {
        tables_->Remove(address);
      } else if (block->is_sample) {
        tables_->Release(tables_->Detach(address, now_, SIZE_MAX),
                         {.monotonic_nanos = now_});
      }
    }
    if (size == 0) {
      in_use_ -= old_size;
      return nullptr;
    }
    const double probability =
        SampleProbability(static_cast<double>(size), kInterval);
    Block& block =
        blocks_.emplace_back(Block{size, random_.Uniform() <= probability});
    if (block.is_sample) {
      if (readings_.empty() ||
          now_ - readings_.back().monotonic_nanos >= kNanosPerSecond / 2)
        ReadRss();
      const std::array<heapsift::Frame, 2> frames = {1, 2 + caller};
      tables_->Add({reinterpret_cast<uintptr_t>(&block), size,
                    SampleWeight(size, probability), now_},
                   {frames, StackEnd::kComplete});
    }
    in_use_ += static_cast<double>(size) - old_size;
    most_in_use_ = std::max(most_in_use_, in_use_);
    return &block;
  }

  cli::Capture Read(bool with_rss) {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot,
                           {.samples = true}),
              ReadStatus::kOk);
    snapshot.AddModule({.id = 1,
                        .segment_count = 1,
                        .code_segments = {{0, kFrameAddressMask, 0}}},
                       "/app");
    for (heapsift::Frame& frame : snapshot.frames) frame = MakeFrame(1, frame);
    cli::Capture capture = cli::CaptureOfSnapshot(std::move(snapshot), now_);
    if (with_rss && !readings_.empty())
      capture.processes[0].header.kernel.look_monotonic_nanos =
          readings_.back().monotonic_nanos;
    ReadRss();
    // No more than a history keeps.
    std::vector<cli::KernelReading>& kept = capture.processes[0].readings;
    for (const cli::KernelReading& reading : readings_) {
      const int64_t time = reading.monotonic_nanos;
      if (with_rss && (kept.empty() || time - kept.back().monotonic_nanos >=
                                           (now_ - time) / 20))
        kept.push_back(reading);
    }
    return capture;
  }

 private:
  struct Block {
    size_t size;
    bool is_sample;
  };

  void ReadRss() {
    const double rss =
        (8 << 20) + overhead_ * (gives_back_ ? in_use_ : most_in_use_);
    readings_.push_back({now_, rss, rss, rss});
  }

  Random random_;
  const double overhead_;
  const bool gives_back_;
  int64_t now_ = kStart;
  double in_use_ = 0;
  double most_in_use_ = 0;
  std::deque<Block> blocks_;
  std::vector<cli::KernelReading> readings_;
  std::atomic<Ledger*> no_ledger_ = nullptr;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

using SceneMaker = std::unique_ptr<Scene> (*)(const Stage&);

// One process of one scene, which lives for between ten seconds and a month.
void PlayLife(SceneMaker make, uint64_t seed, Score& score) {
  constexpr int kSteps = 2000;
  const double life = 10 * std::pow(260'000, Random(~seed).Uniform());
  const std::unique_ptr<Scene> scene = make({seed, life, kInterval});
  SimulatedProcess heap(seed);
  for (int step = 1; step <= kSteps; ++step) {
    heap.MoveTo(life * step / kSteps);
    scene->AdvanceTo(life * step / kSteps, heap);
  }
  const cli::Capture capture =
      heap.Read(std::getenv("GROWTH_WITHOUT_RSS") == nullptr);
  const cli::Explanation explanation(capture);
  Said said;
  for (const cli::Finding& finding : explanation.findings) {
    said.rate += finding.is_growing() ? finding.trend.bytes_per_second : 0;
    said.steady_bytes += finding.is_steady() ? finding.requested : 0;
    said.bytes += finding.requested;
  }
  // The answer names the line for this too.
  if (const auto& spread = explanation.growth.spread)
    said.rate += spread->bytes_per_second;
  score.Add(*scene, kInterval, said);
}

// All but the first were written without sight of the model.
constexpr std::pair<const char*, SceneMaker> kSets[] = {
    {"composed", MakeComposedScene},
    {"service", MakeServiceScene},
    {"job", MakeJobScene},
    {"system", MakeSystemScene},
    {"backend", MakeBackendScene},
    {"platform", MakePlatformScene},
    {"application", MakeApplicationScene}};

// So few lives give too rough a score for any one set.
TEST(SimulationTest, AllSetsTogether) {
  Score score;
  for (const auto& [name, make] : kSets) {
    for (unsigned seed = 0; seed < 320; ++seed) PlayLife(make, seed, score);
  }
  score.ExpectGood();
}

[[noreturn]] void ScoreAndExit(SceneMaker make, unsigned first,
                               unsigned count) {
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  const int earlier_failures = result.total_part_count();
  Score score;
  for (unsigned seed = first; seed < first + count; ++seed)
    PlayLife(make, seed, score);
  score.ExpectGood();
  std::exit(result.total_part_count() > earlier_failures ? 1 : 0);
}

// Tables are never unmapped, and a process has mappings for about 9,000 lives.
// So each set gets a process of its own.
TEST(SimulationTest, EachSet) {
  const char* seeds = std::getenv("GROWTH_SEEDS");
  if (seeds == nullptr) GTEST_SKIP() << "set GROWTH_SEEDS=FIRST,COUNT";
  unsigned first = 0;
  unsigned count = 0;
  ASSERT_EQ(std::sscanf(seeds, "%u,%u", &first, &count), 2);
  ASSERT_LE(count, 5000U);
  for (const auto& [name, make] : kSets) {
    std::cout << name << " scenes" << std::endl;
    EXPECT_EXIT(ScoreAndExit(make, first, count), testing::ExitedWithCode(0),
                "")
        << name;
  }
}

}  // namespace
}  // namespace heapsift::test
