// A child's ledger says what its tables do, however it got its parent's
// records.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <tuple>

#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/heap_tables.h"

namespace heapsift {
namespace {

class InheritanceTest : public testing::Test {
 protected:
  static constexpr uintptr_t kBlocks = 2000;

  InheritanceTest() { tables_->Initialize(filter_, attached_, 64 << 20, 2, 7); }
  ~InheritanceTest() override {
    for (Ledger& ledger : ledgers_) RemoveFile(ledger.storage().path());
  }

  // Each block has a stack of its own.
  void Add(uintptr_t block) {
    const Frame frames[] = {0x1000 + block, 0x2000};
    tables_->Add({(block + 1) << 8, 64, SampleWeight(64, 1), 0},
                 {frames, StackEnd::kComplete});
  }
  void Remove(uintptr_t block) { tables_->Remove((block + 1) << 8); }
  void Change(std::minstd_rand& random) {
    const uintptr_t block = random() % (2 * kBlocks);
    random() % 2 == 0 ? Add(block) : Remove(block);
  }

  File CreateLedger() {
    File file;
    EXPECT_EQ(ledgers_.emplace_back().storage().Create(
                  testing::TempDir().c_str(), getpid(), 32 << 20, true, file),
              0);
    return file;
  }
  // As in a child, which has forgotten its parent's ledger.
  void AttachAnew(File file) {
    attached_ = nullptr;
    tables_->records().Attach(ledgers_.back(), std::move(file), true);
  }

  // By leaf frame: the bytes allocated, those in use, and the samples.
  using Sites = std::map<Frame, std::tuple<int64_t, int64_t, int>>;
  static Sites Read(const ByteSource& source) {
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(source, snapshot, {.samples = true}),
              ReadStatus::kOk);
    const auto leaf = [&](const Snapshot::Site& site) {
      const auto frames = snapshot.Frames(snapshot.stacks[site.stack]);
      return frames.empty() ? 0 : frames[0];
    };
    Sites sites;
    for (const Snapshot::Site& site : snapshot.sites) {
      std::get<0>(sites[leaf(site)]) += site.allocated.bytes;
      std::get<1>(sites[leaf(site)]) += site.live.bytes;
    }
    for (const Snapshot::Sample& sample : snapshot.samples) {
      ++std::get<2>(sites[leaf(snapshot.sites[sample.site])]);
    }
    return sites;
  }
  Sites InTables() const { return Read(Records::Source(tables_->records())); }
  Sites InLedger() {
    return Read(
        FileSource(File::OpenForReading(ledgers_.back().storage().path())));
  }

  std::atomic<Ledger*> attached_ = nullptr;
  std::list<Ledger> ledgers_;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

TEST_F(InheritanceTest, EachGenerationFollowsItsOwnChanges) {
  for (uintptr_t block = 0; block < kBlocks; ++block) Add(block);
  std::minstd_rand random(1);
  for (int generation = 0; generation < 3; ++generation) {
    AttachAnew(CreateLedger());
    ASSERT_EQ(InLedger(), InTables()) << generation;
    for (int i = 0; i < 500; ++i) Change(random);
    ASSERT_EQ(InLedger(), InTables()) << generation;
  }
}

TEST_F(InheritanceTest, WritesToNoRecordThatHasNotChanged) {
  for (uintptr_t block = 0; block < kBlocks; ++block) Add(block);
  AttachAnew(CreateLedger());
  Remove(0);
  int written = 0;
  std::atomic<Ref> cursor = 0;
  tables_->records().Sweep(cursor, kBlocks, [&](Ref, v2::Record& record) {
    written += record.copy != 0 ? 1 : 0;
    return true;
  });
  EXPECT_EQ(written, 2);  // Its site and its block of slots.
}

TEST_F(InheritanceTest, LeavesOutIdleSitesIfTheyAreMost) {
  for (uintptr_t block = 0; block < kBlocks; ++block) {
    Add(block);
    if (block >= 10) Remove(block);
  }
  AttachAnew(CreateLedger());
  const Sites sites = InLedger();
  EXPECT_LT(sites.size(), 20);
  EXPECT_EQ(sites.at(0x1009), std::tuple(64, 64, 1));
}

TEST_F(InheritanceTest, MissesNothingThatAnotherThreadChangesMeanwhile) {
  for (uintptr_t block = 0; block < kBlocks; ++block) Add(block);
  std::minstd_rand random(1);
  for (int round = 0; round < 10; ++round) {
    File file = CreateLedger();
    attached_ = nullptr;
    {
      std::atomic<bool> has_begun = false;
      const std::jthread other([&](const std::stop_token& stop) {
        // Only those that are in use, so that no site becomes idle.
        while (!stop.stop_requested()) {
          Add(random() % kBlocks);
          has_begun = true;
        }
      });
      while (!has_begun) std::this_thread::yield();
      AttachAnew(std::move(file));
    }
    ASSERT_EQ(InLedger(), InTables()) << round;
  }
}

TEST_F(InheritanceTest, LeavesADescriptorThatTheHostHasTakenOver) {
  for (uintptr_t block = 0; block < kBlocks; ++block) Add(block);
  for (const bool is_worth_inheriting : {true, false}) {
    SCOPED_TRACE(is_worth_inheriting);
    for (uintptr_t block = kBlocks; !is_worth_inheriting && block < 4 * kBlocks;
         ++block) {
      Add(block);
      Remove(block);
    }
    File file = CreateLedger();
    const int number = file.fd();
    const File hosts = File::Adopt(memfd_create("host", 0));
    ASSERT_EQ(dup2(hosts.fd(), number), number);
    AttachAnew(std::move(file));
    EXPECT_EQ(lseek(number, 0, SEEK_END), 0);
    EXPECT_EQ(close(number), 0);
    EXPECT_EQ(InLedger().at(0x1009), InTables().at(0x1009));
    if (is_worth_inheriting) {
      EXPECT_EQ(InLedger(), InTables());
    }
  }
}

}  // namespace
}  // namespace heapsift
