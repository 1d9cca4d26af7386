// A buffer that grows by realloc keeps its age.

#include <csignal>
#include <string>

#include "gtest/gtest.h"
#include "profiler/snapshot/take_snapshot.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

TEST(AgesTest, ABufferIsAsOldAsItsFirstBlock) {
  constexpr int64_t kPause = 2'000'000'000;
  const ScratchDirectory directory;
  const Outcome outcome = RunCommand(
      Profiled({.argv = {Runfile("tests/ledger/appender")},
                .environment = {{"HEAPSIFT_LEDGER_DIR", directory.path()}}},
               directory.path()));
  ASSERT_EQ(outcome.signal, SIGKILL) << outcome;
  const std::string ledger = LedgerOf(directory.path(), outcome.pid);

  const std::string dumped = directory.Path("old.pb.gz");
  OutputOf({.argv = {Runfile("cli/heapsift"), "dump", "--older-than", "2s",
                     "-o", dumped, ledger}});
  const Profile old = ReadProfile(dumped);
  EXPECT_EQ(old.AtLeaf("Stride").inuse_objects, 20);
  EXPECT_EQ(old.AtLeaf("Creep").inuse_objects, 20);

  // Their births are still those of their last calls, and no age has passed to
  // a buffer that began after the pause.
  Snapshot snapshot;
  const File file = File::OpenForReading(ledger.c_str());
  ASSERT_EQ(TakeSnapshot(FileSource(file), snapshot, {.samples = true}),
            ReadStatus::kOk);
  const int64_t started = snapshot.header.process.start_monotonic_nanos;
  int carried_over = 0;
  int begun_after = 0;
  for (const Snapshot::Sample& sample : snapshot.samples) {
    if (sample.size < 100'000) continue;
    if (sample.size > 500'000 && sample.size < 600'000) {
      begun_after +=
          sample.first_birth_monotonic_nanos() > started + kPause ? 1 : 0;
    } else {
      carried_over += sample.age_at_birth_nanos >= kPause ? 1 : 0;
    }
  }
  EXPECT_EQ(carried_over, 40);
  EXPECT_EQ(begun_after, 20);
}

}  // namespace
}  // namespace heapsift::test
