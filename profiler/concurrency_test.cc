// Uses each shared structure from many threads, in the way that the hooks do.
// ThreadSanitizer finds what the assertions cannot.

#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "base/hash.h"
#include "base/lock.h"
#include "profiler/errors/guard_pool.h"
#include "profiler/snapshot/snapshot.h"
#include "profiler/tables/heap_tables.h"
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

class SharedTablesTest : public testing::TestWithParam<size_t> {
 protected:
  static constexpr int64_t kSize = 64;

  SharedTablesTest() {
    tables_->Initialize(filter_, ledger_, /*max_memory=*/GetParam(), 2, 7);
  }
  ~SharedTablesTest() override { ledger_.Remove(directory_.c_str()); }

  void Allocate(uintptr_t address, Frame leaf) {
    const HashedStack stack({{&leaf, 1}, StackEnd::kComplete});
    EXPECT_EQ(ledger_.control_word(), 0U);
    const LockHolder holder(lock_);
    tables_->Add({address, kSize, SampleWeight(kSize, 1), 0}, stack);
  }

  // In two steps, as realloc does.
  void Free(uintptr_t address) {
    if (!filter_.MayContain(reinterpret_cast<void*>(address)) ||
        !tables_->Contains(address)) {
      return;
    }
    Ref slot = 0;
    {
      const LockHolder holder(lock_);
      slot = tables_->Detach(address);
    }
    const LockHolder holder(lock_);
    if (slot != 0) tables_->Release(slot);
  }

  // Returns how many blocks it allocated.
  int64_t Churn(uint64_t thread) {
    std::minstd_rand random(thread + 1);
    std::vector<uintptr_t> blocks(4000);
    int64_t count = 0;
    for (; count < 20'000; ++count) {
      uintptr_t& block = blocks[random() % blocks.size()];
      if (block != 0) Free(block);
      block = (count * kThreads + thread + 1) * kSize;
      Allocate(block, 0x1000 + random() % 2000);
    }
    for (const uintptr_t block : blocks) Free(block);
    return count;
  }

  // The bytes allocated, and those in use.
  static std::pair<int64_t, int64_t> Totals(const ByteSource& records) {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(records, snapshot), SnapshotStatus::kOk);
    std::pair<int64_t, int64_t> totals;
    for (const Snapshot::Site& site : snapshot.sites) {
      totals.first += site.allocated.bytes;
      totals.second += site.live.bytes;
    }
    return totals;
  }

  const std::string directory_ = testing::TempDir();
  Lock lock_;
  Ledger ledger_;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

TEST_P(SharedTablesTest, LoseNothingWhileThreadsSampleFreeAndDump) {
  std::atomic<int64_t> allocated = 0;
  {
    const std::jthread dumper([&](const std::stop_token& stop) {
      // As at a first sample, which other threads do not wait for.
      EXPECT_EQ(ledger_.Create(directory_.c_str(), 1, 64 << 20), 0);
      {
        const LockHolder holder(lock_);
        tables_->log().UpdateMirror();
      }
      for (int64_t previous = 0; !stop.stop_requested();) {
        EXPECT_LE(tables_->live_bytes(), 64U << 20);
        const int64_t now = Totals(tables_->log()).first;
        EXPECT_GE(now, std::exchange(previous, now));
      }
    });
    RunThreads([&](uint64_t thread) { allocated += Churn(thread) * kSize; });
  }
  const std::pair<int64_t, int64_t> expected = {allocated, 0};
  EXPECT_EQ(Totals(tables_->log()), expected);
  const File file =
      File::OpenForReading((directory_ + "/" + ledger_.name()).c_str());
  EXPECT_EQ(Totals(FileSource(file)), expected);
}

// The smaller cap is reached, so that samples are thinned.
INSTANTIATE_TEST_SUITE_P(Caps, SharedTablesTest,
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
