// Misuse of a guarded block is explained, and everything else goes on as usual.

#include <csignal>
#include <string>
#include <vector>

#include "tests/memory_errors/library_test.h"

namespace heapsift::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kInstallers[] = {"sigaction", "signal", "sysv_signal"};
constexpr char kHandlerRan[] = "crash handler ran\n";

std::vector<std::string> ReportFiles(const ProfiledRun& run) {
  std::vector<std::string> paths = ListDirectory(run.directory());
  std::erase_if(paths,
                [](auto& path) { return !path.ends_with(".error.txt"); });
  return paths;
}

std::string By(const std::string& action,
               const std::vector<std::string>& functions,
               const std::string& thread = "[0-9]+") {
  return "heapsift:   " + action + " by thread " + thread + StackOf(functions);
}

struct Misuse {
  std::string scenario;
  std::string error;
  int signal;
  int offset;
  std::string action;
  std::string culprit;
  std::string freed = {};  // The heading of the first free's stack.
  int size = 48;
  std::string side = "both";
};

std::vector<Misuse> Misuses() {
  const std::string at_free =
      "written earlier, and found when the block was freed";
  const std::string stale = "use after free";
  const std::string over = "buffer overflow";
  const std::string under = "buffer underflow";
  return {
      {"double_free", "double free", SIGABRT, 0, "freed again", "BadFree",
       "first freed"},
      {"realloc_after_free", "double free", SIGABRT, 0, "freed again",
       "BadRealloc", "first freed"},
      {"free_inside", "invalid free", SIGABRT, 8, "passed to free", "BadFree"},
      {"read_after_free", stale, SIGSEGV, 5, "read", "BadRead", "freed"},
      {"write_after_free", stale, SIGSEGV, 47, "written", "BadWrite", "freed"},
      {"read_long_after_free", stale, SIGSEGV, 0, "read", "BadRead", "freed"},
      {"read_after_full_pool", stale, SIGSEGV, 0, "read", "BadRead", "freed"},
      {"recover_then_misuse", stale, SIGSEGV, 0, "read", "BadRead", "freed"},
      {"read_after_realloc", stale, SIGSEGV, 0, "read", "BadRead"},
      {"read_past_end", over, SIGSEGV, 48, "read", "BadRead"},
      {"write_past_end", over, SIGSEGV, 50, "written", "BadWrite"},
      {"write_past_end", over, SIGABRT, 50, at_free, "Release", "", 48,
       "start"},
      {"write_past_largest", over, SIGSEGV, 65536, "written", "BadWrite", "",
       65536},
      {"write_into_padding", over, SIGABRT, 41, at_free, "Release", "", 41},
      {"write_before_start", under, SIGABRT, -3, at_free, "Release"},
      {"write_before_start", under, SIGSEGV, -3, "written", "BadWrite", "", 48,
       "start"},
      {"write_before_leaked", under, SIGABRT, -3,
       "written earlier, and found at exit", "[^\n]+"},
      {"read_before_two", under, SIGSEGV, -1, "read", "BadRead"},
  };
}

void ExpectReport(const ProfiledRun& run, const Misuse& misuse) {
  const Outcome& outcome = run.outcome();
  const std::string pid = std::to_string(outcome.pid);
  EXPECT_EQ(outcome.signal, misuse.signal) << outcome;
  const std::vector<std::string> files = ReportFiles(run);
  ASSERT_THAT(files, ElementsAre(ContainsRegex("/misuser\\." + pid +
                                               "\\.[^.]+\\.[0-9]+\\.error")));
  const std::string report = ReadFile(files[0]);
  EXPECT_THAT(outcome.err, StartsWith(report + "heapsift: this report is in "));
  EXPECT_THAT(report, StartsWith("heapsift: " + misuse.error +
                                 " in misuser, pid " + pid + "\n"));
  EXPECT_THAT(report,
              HasSubstr(" is at offset " + std::to_string(misuse.offset) +
                        " of a block of " + std::to_string(misuse.size) +
                        " bytes at 0x"));
  EXPECT_THAT(report, ContainsRegex(By(misuse.action, {misuse.culprit}, pid)));
  EXPECT_THAT(report, ContainsRegex(By("allocated", {"MakeBlock"}, pid)));
  if (!misuse.freed.empty()) {
    EXPECT_THAT(report, ContainsRegex(By(misuse.freed, {"Release"}, pid)));
  }
}

using GuardsTest = LibraryTest;

TEST_P(GuardsTest, ExplainsEachKindOfError) {
  for (const Misuse& misuse : Misuses()) {
    SCOPED_TRACE(misuse.scenario + ", side " + misuse.side);
    ExpectReport(Run({"misuser", misuse.scenario},
                     GuardEverything({{"HEAPSIFT_GUARD_SIDE", misuse.side}})),
                 misuse);
  }
}

TEST_P(GuardsTest, NamesBothFinalizersOfOneBlock) {
  const Outcome outcome =
      Run({"misuser", "two_wrappers"}, GuardEverything()).outcome();
  const std::string destructor = "heapsift::subject::Wrapper::~Wrapper\\(\\)";
  EXPECT_EQ(outcome.signal, SIGABRT);
  EXPECT_THAT(outcome.err, StartsWith("heapsift: double free"));
  for (const std::string& stack :
       {By("freed again", {destructor, "FinalizeCopy"}),
        By("first freed", {destructor, "FinalizeOriginal"}),
        By("allocated", {"MakeBlock"})}) {
    EXPECT_THAT(outcome.err, ContainsRegex(stack));
  }
}

TEST_P(GuardsTest, NamesEachThread) {
  const Outcome outcome =
      Run({"misuser", "three_threads"}, GuardEverything()).outcome();
  const std::vector<std::string> threads = Lines(outcome.out);
  ASSERT_EQ(threads.size(), 3) << outcome;
  for (const std::string& stack : {By("allocated", {"MakeBlock"}, threads[0]),
                                   By("freed", {"Release"}, threads[1]),
                                   By("read", {"BadRead"}, threads[2])}) {
    EXPECT_THAT(outcome.err, ContainsRegex(stack));
  }
}

TEST_P(GuardsTest, ReportsAndThenRunsACrashHandlerInstalledLater) {
  for (const Misuse& misuse : Misuses()) {
    if (misuse.scenario != "double_free" &&
        misuse.scenario != "read_after_free") {
      continue;
    }
    for (const char* installer : kInstallers) {
      SCOPED_TRACE(misuse.scenario + " after " + installer);
      const ProfiledRun run =
          Run({"misuser", misuse.scenario, installer}, GuardEverything());
      ExpectReport(run, misuse);
      EXPECT_EQ(run.outcome().out, kHandlerRan);
    }
  }
}

TEST_P(GuardsTest, LeavesOtherFaultsAlone) {
  for (const std::string scenario :
       {"null_write", "own_mapping", "own_protection", "empty_file",
        "raised"}) {
    for (const bool handled : {false, true}) {
      std::vector<std::string> argv = {"misuser", scenario};
      if (handled) argv.emplace_back("sigaction");
      SCOPED_TRACE(testing::PrintToString(argv));
      const ProfiledRun run = Run(argv, GuardEverything());
      EXPECT_EQ(run.outcome().signal,
                scenario == "empty_file" ? SIGBUS : SIGSEGV);
      EXPECT_EQ(run.outcome().out, handled ? kHandlerRan : "");
      EXPECT_EQ(run.outcome().err, "");
      EXPECT_THAT(ReportFiles(run), IsEmpty());
    }
  }
}

TEST_P(GuardsTest, StandsBeforeTheHostsHandlerOnlyWhileGuardsAreOn) {
  for (const char* installer : kInstallers) {
    const std::vector<std::string> argv = {"misuser", "ask_the_kernel",
                                           installer};
    const Outcome off = Run(argv).outcome();
    ExpectSilentSuccess(off);
    EXPECT_EQ(off.out, "own\nown\n") << installer;
    const Outcome on = Run(argv, GuardEverything()).outcome();
    ExpectSilentSuccess(on);
    EXPECT_EQ(on.out, "other\nown\n") << installer;
  }
}

TEST_P(GuardsTest, GuardedBlocksBehaveLikeOthers) {
  for (const char* scenario :
       {"entry_points", "realloc", "calloc", "threads_and_forks"}) {
    SCOPED_TRACE(scenario);
    ExpectSilentSuccess(
        Run({"correct_user", scenario}, GuardEverything()).outcome());
  }
}

TEST_P(GuardsTest, GuardedBlocksAreInProfiles) {
  ExpectPrintedTotals(Run({"correct_user", "known_totals"},
                          GuardEverything(RecordEverything())));
}

TEST_P(GuardsTest, GuardsOneBlockInNWhateverItsSize) {
  for (const char* interval : {"512K", "0"}) {
    const Outcome outcome = Run({"correct_user", "count_guarded"},
                                {{"HEAPSIFT_GUARD_EVERY", "100"},
                                 {"HEAPSIFT_SAMPLE_BYTES", interval}})
                                .outcome();
    ASSERT_EQ(Lines(outcome.out).size(), 4) << outcome;
    // Six standard errors.
    for (const std::string& count : Lines(outcome.out)) {
      EXPECT_NEAR(std::stoi(count), 500, 134) << outcome.out;
    }
  }
  EXPECT_EQ(Run({"correct_user", "count_guarded"}).outcome().out,
            "0\n0\n0\n0\n");
}

TEST_P(GuardsTest, AFullPoolFallsBackToOrdinaryBlocks) {
  ExpectSilentSuccess(
      Run({"correct_user", "full_pool"}, GuardEverything()).outcome());
}

TEST_P(GuardsTest, TheMappingLimitFallsBackToOrdinaryBlocks) {
  const Outcome outcome =
      Run({"correct_user", "mapping_limit"}, GuardEverything()).outcome();
  if (outcome.out == "no limit\n") GTEST_SKIP() << "vm.max_map_count is huge";
  ExpectSilentSuccess(outcome);
}

INSTANTIATE_FOR_LIBRARIES(GuardsTest);

TEST(GuardsCommandTest, RunTurnsGuardsOn) {
  const ScratchDirectory directory;
  Command command = Subject({"misuser", "double_free"}, {});
  command.argv.insert(command.argv.begin(), {Runfile("cli/heapsift"), "run",
                                             "--guard-every", "1", "--"});
  command.directory = directory.path();
  const Outcome outcome = RunCommand(command);
  EXPECT_FALSE(outcome.ok());
  EXPECT_THAT(outcome.err, ContainsRegex(By("freed again", {"BadFree"})));
}

TEST(AllocatorApiTest, MallocExtensionKnowsGuardedBlocks) {
  const ProfiledRun run(Subject({"correct_user", "malloc_extension"},
                                GuardEverything(Preload(ReplacementPath()))));
  ExpectSilentSuccess(run.outcome());
}

TEST(AllocatorApiTest, AskingForASizeCostsNothingWhileGuardsAreOff) {
  const auto method = [](const Environment& environment) {
    return ProfiledRun(Subject({"correct_user", "size_method"}, environment))
        .outcome()
        .out;
  };
  EXPECT_THAT(method(Preload(ReplacementPath())), HasSubstr(kTcmalloc));
  EXPECT_EQ(method(GuardEverything(Preload(ReplacementPath()))),
            ReplacementPath() + "\n");
}

Outcome RunJemallocUser(const std::string& scenario,
                        const std::string& library) {
  return ProfiledRun(Subject({"jemalloc_user", scenario},
                             GuardEverything(Preload(library))))
      .outcome();
}

TEST(AllocatorApiTest, TheMallocxFamilyTakesGuardedBlocks) {
  ExpectSilentSuccess(RunJemallocUser("guarded_blocks", ShimPath()));
  const Outcome misuse = RunJemallocUser("double_free", ShimPath());
  EXPECT_EQ(misuse.signal, SIGABRT);
  EXPECT_THAT(misuse.err, StartsWith("heapsift: double free"));
}

TEST(AllocatorApiTest,
     GuardsStayOffIfTheReplacementLeavesTheProgramOnJemalloc) {
  const Outcome outcome = RunJemallocUser("any_block", ReplacementPath());
  EXPECT_TRUE(outcome.ok()) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("guards are off"));
}

TEST(AllocatorApiTest, AnAllocatorsOwnFunctionGivesTheSizeOfAGuardedBlock) {
  for (const char* program : {"jemalloc_size_asker", "tcmalloc_size_asker"}) {
    ExpectSilentSuccess(
        ProfiledRun(Subject({program}, GuardEverything())).outcome());
  }
}

Outcome RunBeforeNeighbours(const std::vector<std::string>& argv) {
  const std::string neighbours =
      Runfile("tests/memory_errors/libneighbours.so");
  return ProfiledRun(
             Subject(argv, GuardEverything(Preload(ShimPath(), neighbours))))
      .outcome();
}

TEST(NeighboursTest, ReallocKeepsABlockWhoseSizeNobodyCanTell) {
  ExpectSilentSuccess(RunBeforeNeighbours({"correct_user", "shrink"}));
}

TEST(NeighboursTest, TheNextWrapperOfSigactionIsStillCalled) {
  const Outcome outcome =
      RunBeforeNeighbours({"misuser", "read_after_free", "sigaction"});
  EXPECT_EQ(outcome.out, std::string("wrapper\n") + kHandlerRan);
  EXPECT_THAT(outcome.err, StartsWith("heapsift: use after free"));
}

}  // namespace
}  // namespace heapsift::test
