// What the gate counts as lost, beside valgrind, and what it will not pass.

#include <algorithm>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/why.h"
#include "tests/holders/leak_checkers.h"

namespace heapsift::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

const Words kNoLeak = {"--fail-on-leak", "0"};

std::string Loser() { return Runfile("tests/holders/loser"); }

GateRun Gate(const Words& command, const Words& flags = kNoLeak,
             const Environment& environment = {}) {
  return RunGate(HeapsiftCommand({}).argv[0], flags, command, environment);
}

void ExpectLost(const Words& command, int64_t bytes,
                const Words& flags = kNoLeak) {
  const GateRun run = Gate(command, flags);
  EXPECT_EQ(run.outcome.exit_code, bytes != 0 ? 23 : 0)
      << testing::PrintToString(command) << run.outcome;
  EXPECT_EQ(run.Bytes(), bytes) << testing::PrintToString(command);
}

void ExpectUnmeasured(const GateRun& run, const std::string& cause) {
  EXPECT_EQ(run.outcome.exit_code, 125) << run.outcome;
  EXPECT_THAT(run.outcome.err, ContainsRegex(cause));
  EXPECT_EQ(run.gate["passed"], false);
}

TEST(LeakGateTest, AgreesWithValgrindOnOrdinaryPrograms) {
  for (const Words& command : OrdinaryCommands()) {
    const int64_t lost = LostByValgrind(command);
    const GateRun run = Gate(command);
    // Newer releases shut themselves in with Landlock, if the kernel has it.
    if (command[0] == "xz" && run.outcome.exit_code == 125) {
      ExpectUnmeasured(run, "so does a sandboxed program");
      continue;
    }
    std::printf("%s: %ld bytes lost, and %ld by valgrind\n", command[0].c_str(),
                run.Bytes(), lost);
    EXPECT_EQ(run.outcome.exit_code, lost != 0 ? 23 : 0)
        << command[0] << run.outcome;
  }
}

TEST(LeakGateTest, AgreesWithValgrindOnPlantedLeaks) {
  for (const char* scene :
       {"one", "body", "cycle", "stale", "in_thread", "thread_local", "global",
        "inside", "running_thread", "runtime"})
    ExpectLost({Loser(), scene}, LostByValgrind({Loser(), scene}));
}

// Valgrind calls a few of these "possibly lost", by chance pointers into them.
TEST(LeakGateTest, CountsWhatLibcHandsOut) {
  for (const char* scene :
       {"iconv", "getattr", "affinity", "spawn", "wordexp", "fts"}) {
    const GateRun run = Gate({Loser(), scene});
    const auto lost = static_cast<double>(LostByValgrind({Loser(), scene}));
    EXPECT_EQ(run.outcome.exit_code, 23) << scene;
    EXPECT_NEAR(run.Bytes(), lost, lost / 20) << scene;
  }
}

TEST(LeakGateTest, NoStaleSlotUnderExitHidesALeak) {
  for (const char* ending : {"return", "exit", "_exit", "quick_exit"}) {
    ExpectLost({"timeout", "60", Loser(), "last", ending}, 77);
    ExpectLost({Loser(), "global", ending}, 0);
  }
  ExpectLost({Loser(), "in_child", "_exit"}, 77);
}

TEST(LeakGateTest, NeitherABusyThreadNorAnEarlyParentMisleadsIt) {
  for (int i = 0; i < 10; ++i) {
    ExpectLost({Loser(), "busy_thread"}, 0);
    ExpectLost({Loser(), "orphan", "_exit"}, 77);
  }
  ExpectLost({Loser(), "daemon"}, 77);
  ExpectLost({Loser(), "before_free"}, int64_t{20} * 8008);
}

TEST(LeakGateTest, ChildrenThatCannotReachItAreNotPassed) {
  if (!RunCommand({{"unshare", "-n", "true"}}).ok())
    GTEST_SKIP() << "needs a network namespace";
  ExpectUnmeasured(Gate({"unshare", "-n", "sh", "-c", "$0 one; :", Loser()},
                        {"--fail-on-peak", "1G"}),
                   "could not reach the gate");
}

TEST(LeakGateTest, WorksOverEachAllocatorAndWithGuards) {
  for (const Words& more : std::vector<Words>{{"--allocator", "system"},
                                              {"--allocator", "jemalloc"},
                                              {"--allocator", "tcmalloc"},
                                              {"--guard-every", "1"},
                                              {"--ledger-dir", "off"}}) {
    SCOPED_TRACE(more[1]);
    const Words flags = {"--fail-on-leak", "0", more[0], more[1]};
    ExpectLost({Loser(), "stale"}, 77, flags);
    ExpectLost({Loser(), "slack"}, 0, flags);
  }
}

TEST(LeakGateTest, DirectLeaksComeFirstAndASuppressedBlockHoldsItsOwn) {
  const GateRun run = Gate({Loser(), "body"});
  EXPECT_THAT(
      run.outcome.err,
      ContainsRegex("16 B in 1 block from\n +LoseWithBody.*4.9 KiB in 1 "
                    "block, lost with other blocks, from\n +MakeBody"));
  EXPECT_EQ(run.gate["violations"][0]["indirect_bytes"], 5000);
  const ScratchDirectory directory;
  WriteFile(directory.Path("list"), "leak:operator new\n");
  ExpectLost({Loser(), "body"}, 0,
             {"--fail-on-leak", "0", "--suppressions", directory.Path("list")});
}

TEST(LeakGateTest, FindsOneLostStringAmongAllThatGlibKeeps) {
  const std::string program = Runfile("tests/holders/gio_user");
  ExpectLost({program}, 0);
  const GateRun run = Gate({program, "leak"});
  EXPECT_EQ(run.Bytes(), LostByValgrind({program, "leak"}));
  EXPECT_THAT(run.gate["violations"][0]["sites"][0].dump(),
              HasSubstr("LoseString"));
}

TEST(LeakGateTest, InUseCountsWhatAGlobalHoldsButNotWhatLibcDoes) {
  const Words flags = {"--fail-on-in-use", "0"};
  ExpectLost({Loser(), "global"}, 77, flags);
  ExpectLost({Loser(), "one"}, 77, flags);
  ExpectLost({Loser(), "runtime"}, 0, flags);
}

TEST(LeakGateTest, LaterProcessesCannotEvictALeak) {
  const GateRun run = Gate(
      {"sh", "-c", "$0 one _exit; for i in $(seq 30); do $0 global _exit; done",
       Loser()});
  EXPECT_EQ(run.outcome.exit_code, 23) << run.outcome;
  EXPECT_EQ(run.Bytes(), 77);
}

TEST(LeakGateTest, AChildThatEscapesIsNamedAndASuppressionExcusesIt) {
  const std::string static_child = Runfile("tests/holders/static_child");
  ExpectUnmeasured(Gate({"timeout", "60", static_child}),
                   "static_child, which ran without");
  ExpectUnmeasured(Gate({"timeout", "60", "env", "-i", Loser(), "one"}),
                   "loser, which ran without");
  ExpectUnmeasured(Gate({Loser(), "spawns_bare"}), "loser, which ran without");
  ExpectUnmeasured(
      Gate({"sh", "-c", "$0; :", static_child}, {"--fail-on-peak", "1G"}),
      "static_child");
  ExpectLost({Loser(), "spawns"}, 0);
  ExpectLost({"sh", "-c", "/no/such/program; :"}, 0);
  const ScratchDirectory directory;
  WriteFile(directory.Path("list"), "leak:^static_child$\n");
  ExpectLost({"timeout", "60", static_child}, 0,
             {"--fail-on-leak", "0", "--suppressions", directory.Path("list")});
}

TEST(LeakGateTest, DoesNotPassWhatItCouldNotScan) {
  ExpectUnmeasured(Gate({Loser(), "killed_child"}),
                   "loser, which a signal ended");
  ExpectLost({Loser(), "killed_child"}, 0, {"--fail-on-leak", "77"});
  ExpectUnmeasured(Gate({"sh", "-c", "sleep 30 >/dev/null 2>&1 &"}),
                   "sleep, which still ran");
  ExpectUnmeasured(
      Gate({Loser(), "one"}, {"--fail-on-leak", "0", "--sample-bytes", "1G"}),
      "samples cannot show");
  ExpectUnmeasured(
      Gate({Loser(), "many"}, {"--fail-on-leak", "1M", "--max-memory", "8M"}),
      "thinned");
  ExpectLost({Loser(), "many"}, 77);
}

TEST(LeakGateTest, APeakComesWithThatOfRss) {
  const GateRun mapped = Gate({Loser(), "maps"}, {"--fail-on-peak", "50M"});
  EXPECT_EQ(mapped.outcome.exit_code, 0);
  EXPECT_THAT(
      mapped.outcome.err,
      ContainsRegex(
          "KiB of heap and at 1[0-9][0-9].. MiB of RSS.*not on mappings"));
  const GateRun untouched =
      Gate({Loser(), "untouched"}, {"--fail-on-peak", "200M"});
  EXPECT_EQ(untouched.outcome.exit_code, 23);
  EXPECT_THAT(
      untouched.outcome.err,
      ContainsRegex(
          "peaked at 400.. MiB of heap.*Its RSS peaked at [0-9]?[0-9].. MiB"));
}

}  // namespace
}  // namespace heapsift::test
