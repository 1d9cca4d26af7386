#include "profiler/tables/frame_table.h"

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/tables/heap_tables.h"
#include "profiler/tables/validator.h"

namespace heapsift {
namespace {

class FrameTableTest : public testing::Test {
 protected:
  using Bytes = std::map<std::string, int64_t>;

  // It has room for a few hundred names.
  FrameTableTest() { tables_->Initialize(filter_, no_ledger_, 4 << 20, 1, 7); }

  void Allocate(uintptr_t address, size_t size, const std::string& function) {
    const Frame frames[] = {tables_->sites().frames().Intern(
                                kPythonId, function, function + ".py", 1),
                            0x2000};
    tables_->Add({address, size, SampleWeight(size, 1), 0},
                 {frames, StackEnd::kComplete});
    tables_->sites().ReclaimSomeNames();
  }

  void RunGeneratedCode(uintptr_t address, int programs) {
    for (int i = 0; i < programs; ++i) {
      Allocate(address, 8,
               std::to_string(address) + std::string(i % 90, 'x') +
                   std::to_string(i));
      tables_->Remove(address);
    }
  }

  // What is in use, by the name of the leaf.
  Bytes InUse() const {
    EXPECT_EQ(TablesValidator::Validate(*tables_), "");
    Snapshot snapshot;
    EXPECT_EQ(TakeSnapshot(Records::Source(tables_->records()), snapshot),
              ReadStatus::kOk);
    std::map<Frame, std::string> names;
    for (const Snapshot::SyntheticFrame& frame : snapshot.synthetic_frames) {
      names[frame.frame] = snapshot.Text(frame.function);
      EXPECT_EQ(snapshot.Text(frame.file), names[frame.frame] + ".py");
    }
    Bytes bytes;
    for (const Snapshot::Site& site : snapshot.sites) {
      if (site.live.bytes == 0) continue;
      const auto frames = snapshot.Frames(snapshot.stacks[site.stack]);
      bytes[frames.empty() ? "" : names[frames[0]]] += site.live.bytes;
    }
    return bytes;
  }

  std::atomic<Ledger*> no_ledger_ = nullptr;
  AddressFilter::FirstTable first_table_;
  AddressFilter filter_{first_table_};
  std::unique_ptr<HeapTables> tables_ = std::make_unique<HeapTables>();
};

TEST_F(FrameTableTest, NamesRetireWithTheirSitesAndNoSooner) {
  Allocate(0x10000, 100, "early");
  RunGeneratedCode(0x20000, 20'000);
  Allocate(0x30000, 200, "late");
  EXPECT_EQ(InUse(), (Bytes{{"early", 100}, {"late", 200}}));
}

TEST_F(FrameTableTest, ThreadsThatRetireNamesSpareThoseInUse) {
  Allocate(0x10000, 100, "early");
  {
    std::vector<std::jthread> threads;
    for (uintptr_t i = 1; i <= 4; ++i) {
      threads.emplace_back([this, i] { RunGeneratedCode(i << 20, 3000); });
    }
  }
  RunGeneratedCode(0x20000, 500);
  Allocate(0x30000, 200, "late");
  EXPECT_EQ(InUse(), (Bytes{{"early", 100}, {"late", 200}}));
}

}  // namespace
}  // namespace heapsift
