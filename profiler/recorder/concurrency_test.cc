// Calls the recorder and each shared structure from many threads, as hooks do.
// ThreadSanitizer finds what the assertions cannot.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "base/hash.h"
#include "profiler/guards/guard_pool.h"
#include "profiler/recorder/lifecycle.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/profiles.h"
#include "profiler/recorder/recorder.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/validator.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"
#include "unwind/walk/rule_cache.h"

namespace heapsift {
namespace {

constexpr int kThreads = 4;

void RunThreads(const std::function<void(uint64_t thread)>& work) {
  std::jthread threads[kThreads];
  for (int i = 0; i < kThreads; ++i) threads[i] = std::jthread(work, i);
}

// The recorder is one per process, so each case starts it in a child.
class RecorderDeathTest : public testing::TestWithParam<size_t> {
 protected:
  static constexpr int64_t kSize = 64;

  // What the hooks do for malloc. No block is real: only its address counts.
  static void Allocate(uintptr_t address) {
    if (CountdownExpires(kSize)) PlanAllocation(kSize);
    // Even once the cap has widened the interval, so that totals are exact.
    RecordAllocation(reinterpret_cast<void*>(address), kSize, /*interval=*/1);
  }

  // Each value of `path` gives another stack.
  [[gnu::noinline]] static void AllocateBy(uint32_t path, uintptr_t address) {
    if (path <= 1) {
      Allocate(address);
    } else if (path % 2 == 0) {
      AllocateBy(path / 2, address);
      asm volatile("# even");
    } else {
      AllocateBy(path / 2, address);
      asm volatile("# odd");
    }
  }

  static void Free(uintptr_t address, bool by_realloc) {
    const auto* block = reinterpret_cast<void*>(address);
    if (by_realloc) {
      PendingFree(block).Finish(/*freed=*/false);
      PendingFree(block).Finish(/*freed=*/true);
    } else if (MayBeSampled(block)) {
      RecordFree(block);
    }
  }

  // Returns how many blocks it allocated. Threads free each other's.
  int64_t Churn(uint64_t thread) {
    std::minstd_rand random(thread + 1);
    int64_t count = 0;
    for (; count < 20'000; ++count) {
      const uintptr_t block = (count * kThreads + thread + 1) * kSize;
      AllocateBy(random() % 2000, block);
      if (const uintptr_t old =
              blocks_[random() % blocks_.size()].exchange(block)) {
        Free(old, count % 2 == 0);
      }
    }
    return count;
  }

  // The bytes allocated, and those in use.
  static std::pair<int64_t, int64_t> Totals(const ByteSource& records) {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(records, snapshot), ReadStatus::kOk);
    std::pair<int64_t, int64_t> totals;
    for (const Snapshot::Site& site : snapshot.sites) {
      totals.first += site.allocated.bytes;
      totals.second += site.live.bytes;
    }
    return totals;
  }

  void Start() {
    options_.sample_bytes = 1;
    options_.max_memory = GetParam();
    options_.output.Assign(directory_);
    options_.ledger_directory.Assign(directory_);
    InitializeModules(nullptr);
    SelectMethod(Method::kCfi);
    StartRecorder(options_, AllocatorKind::kOther);
  }

  static void DumpUntil(const std::stop_token& stop) {
    do {
      EXPECT_LE(own_tables.totals().live_bytes, 64U << 20);
      const int64_t before =
          static_cast<int64_t>(own_tables.totals().allocated_bytes);
      // Each thread may have a sample in the total, and not yet in its site.
      EXPECT_GE(Totals(OwnRecords()).first, before - kThreads * kSize);
      EXPECT_EQ(Dump(DumpReason::kApi), 0);
    } while (!stop.stop_requested());
  }

  void SampleFreeAndDump() {
    Start();
    std::atomic<int64_t> allocated = 0;
    {
      const std::jthread dumper(DumpUntil);
      RunThreads([&](uint64_t thread) { allocated += Churn(thread) * kSize; });
    }
    EXPECT_EQ(TablesValidator::Validate(own_tables), "");
    for (const uintptr_t block : blocks_) Free(block, false);
    const std::pair<int64_t, int64_t> expected = {allocated, 0};
    EXPECT_EQ(Totals(OwnRecords()), expected);
    ASSERT_NE(OwnLedger(), nullptr);
    const File file = File::OpenForReading(OwnLedger()->storage().path());
    EXPECT_EQ(Totals(FileSource(file)), expected);
    CloseLedger(Ending::kDiscarded);
  }

  // A death test shows only what its child writes to stderr.
  [[noreturn]] static void ExitWithVerdict() {
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) {
      std::cerr << result.GetTestPartResult(i);
    }
    std::exit(HasFailure() ? 1 : 0);
  }

  const std::string directory_ = testing::TempDir();
  Options options_;
  std::array<std::atomic<uintptr_t>, 16'000> blocks_{};
};

TEST_P(RecorderDeathTest, LosesNothingWhileThreadsSampleFreeAndDump) {
  EXPECT_EXIT((SampleFreeAndDump(), ExitWithVerdict()),
              testing::ExitedWithCode(0), "");
}

// The smaller cap is reached, so that samples are thinned and sites retire.
INSTANTIATE_TEST_SUITE_P(Caps, RecorderDeathTest,
                         testing::Values(256 << 20, 256 << 10));

TEST(SharedRuleCacheTest, NeverGivesAnotherAddresssRule) {
  const auto cache = std::make_unique<RuleCache>();
  std::atomic<int> hits = 0;
  RunThreads([&](uint64_t thread) {
    std::minstd_rand random(thread + 1);
    for (int i = 0; i < 200'000; ++i) {
      // More keys than ways, all with one home.
      const uint64_t pc = (1 + random() % 6) << 20;
      if (Rule rule(0); cache->Find(pc, rule)) {
        ASSERT_EQ(rule.bits(), Mix(pc));
        hits.fetch_add(1, std::memory_order_relaxed);
      } else {
        cache->Insert(pc, Rule(Mix(pc)));
      }
    }
  });
  EXPECT_GT(hits, 0);
}

TEST(SharedRuleCacheTest, KeepsBothSetsOfRulesAsItGrows) {
  const auto cache = std::make_unique<RuleCache>();
  const auto key = [](uint64_t i) {
    return (Mix(i / 2) & kFrameAddressMask) | i % 2 * RuleCache::kSecondSet;
  };
  constexpr uint32_t kRules = 1500;
  for (uint32_t i = 2; i < kRules; ++i) {
    cache->Insert(key(i), Rule::Offsets(false, 8 * i, 1));
  }
  uint32_t kept = 0;
  for (uint32_t i = 2; i < kRules; ++i) {
    if (Rule rule(0); cache->Find(key(i), rule)) {
      EXPECT_EQ(rule.cfa_offset(), 8 * i);
      ++kept;
    }
  }
  // Only a line that is full at the final size loses one.
  EXPECT_GT(kept, kRules - 20);
}

TEST(SharedUnwinderTest, ThreadsThatStartTogetherGetTheSameWholeStack) {
  InitializeModules(nullptr);
  SelectMethod(Method::kCfi);
  std::vector<Frame> stacks[kThreads];
  RunThreads([&](uint64_t thread) {
    for (int i = 0; i < 2000; ++i) {
      const Workspace::Lease workspace(64);
      const StackTrace trace = CaptureStack(*workspace.get());
      ASSERT_EQ(trace.end, StackEnd::kComplete);
      stacks[thread].assign(trace.frames.begin(), trace.frames.end());
    }
  });
  for (const std::vector<Frame>& stack : stacks) EXPECT_EQ(stack, stacks[0]);
}

TEST(SharedGuardPoolTest, GivesEachBlockToOneThread) {
  constexpr size_t kSize = 100;
  GuardPool pool;
  ASSERT_TRUE(pool.Initialize(4));
  std::atomic<int> served = 0;
  RunThreads([&](uint64_t thread) {
    const std::string own(kSize, static_cast<char>('a' + thread));
    for (int i = 0; i < 2000; ++i) {
      GuardedBlock* block = pool.Allocate(kSize, 16, i % 2 == 0);
      if (block == nullptr) continue;
      served.fetch_add(1, std::memory_order_relaxed);
      auto* bytes = reinterpret_cast<char*>(block->address);
      own.copy(bytes, kSize);
      std::this_thread::yield();
      ASSERT_EQ(std::string(bytes, kSize), own);
      ASSERT_EQ(GuardPool::FindDamage(*block), std::nullopt);
      pool.Release(*block);
    }
  });
  EXPECT_GT(served, 0);
}

}  // namespace
}  // namespace heapsift
