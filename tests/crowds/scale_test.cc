// A crowd takes a bounded share of memory, and costs each member the same.

#include <sys/resource.h>

#include <algorithm>

#include "profiler/ledger/dead_ledgers.h"
#include "tests/crowds/crowd_test.h"

namespace heapsift::test {
namespace {

class ScaleTest : public CrowdTest {
 protected:
  // Unchecked, the ledgers would take far more than the 64 MiB.
  void ExpectRoomAndRows(size_t workers, int stacks) {
    if (!MountLedgers("64m")) GTEST_SKIP() << "needs the right to mount";
    const std::string parent =
        Start(Family({"workers", std::to_string(workers),
                      std::to_string(stacks), ledgers() + "/own"},
                     RecordEverything()));
    EXPECT_EQ(processes_.back()->err(), "");
    Words rows = PsRows(ledgers());
    std::erase_if(rows, [&](const std::string& row) {
      return std::stoi(row) == std::stoi(parent);
    });
    EXPECT_EQ(rows.size(), workers);
    EXPECT_THAT(rows, testing::Each(HasSubstr(" live ")));
  }

  // The lines of strace that hold `text`.
  size_t CountCalls(Command command, const std::string& text = "") const {
    const std::string trace = output() + "/trace";
    command.argv.insert(command.argv.begin(),
                        {"strace", "-o", trace, "-E",
                         "LD_PRELOAD=" + command.environment["LD_PRELOAD"]});
    command.environment.erase("LD_PRELOAD");
    RunCommand(command);
    return std::ranges::count_if(Lines(ReadFile(trace)),
                                 [&](const std::string& line) {
                                   return line.find(text) != std::string::npos;
                                 });
  }

  // Returns the port.
  std::string Serve(const Command& command) {
    const Process& server =
        *processes_.emplace_back(std::make_unique<Process>(command));
    EXPECT_TRUE(WaitUntil([&] { return server.err().ends_with("pprof/\n"); }));
    return std::to_string(
        std::stoi(server.err().substr(server.err().rfind(':') + 1)));
  }
};

Command WithFewDescriptors(Command command) {
  command.before_exec = [] {
    const rlimit limit = {128, 128};
    setrlimit(RLIMIT_NOFILE, &limit);
  };
  return command;
}

std::string Fetch(const std::string& port, const std::string& path) {
  return OutputOf({.argv = {"python3", "-c",
                            "import sys, urllib.request as r;"
                            "print(r.urlopen(sys.argv[1]).read().decode())",
                            "http://127.0.0.1:" + port + path}});
}

TEST_F(ScaleTest, SixteenLargeWorkersLeaveTheProgramItsSharedMemory) {
  ExpectRoomAndRows(16, 15'000);
}

TEST_F(ScaleTest, FiveHundredWorkersLeaveTheProgramItsSharedMemory) {
  ExpectRoomAndRows(500, 500);
}

TEST_F(ScaleTest, AWorkerMakesFewSystemCallsAmongThousands) {
  const Command worker = Family({"end", "exit"});
  const size_t alone = CountCalls(worker);
  ASSERT_GT(CountCalls(worker, ".ledger"), 0U);
  // It cleans up at its first sample and at its exit.
  constexpr size_t kMostExtra = 600;
  AddLive(2000);
  for (int i = 0; i < 5; ++i) EXPECT_LT(CountCalls(worker), alone + kMostExtra);
}

TEST_F(ScaleTest, AShortProcessOpensNoneOfTheDeadUnlessTheyAreTooMany) {
  const Command worker = Family({"end", "exit"});
  const std::string opening = ".ledger\", O_";
  const size_t alone = CountCalls(worker, opening);
  ASSERT_GT(alone, 0U);
  while (FindLedgers(ledgers()).size() < kMostDeadLedgers - 1) AddDead();
  EXPECT_EQ(CountCalls(worker, opening), alone);
  for (int i = 0; i < 3; ++i) AddDead();
  RunCommand(worker);
  EXPECT_EQ(FindLedgers(ledgers()).size(), kMostDeadLedgers);
}

TEST_F(ScaleTest, AWorkerReadsLittleOfAHugeDirectory) {
  AddOtherFiles(10'000);
  EXPECT_LT(CountCalls(Family({"end", "exit"}), "getdents"), 30U);
}

TEST_F(ScaleTest, PsTakesAFewCallsForEachLedgerAndHoldsNoneOpen) {
  AddLive(2000);
  EXPECT_LT(CountCalls(Heapsift({"ps"}), ledgers()), 2 * 2000U);
  const std::string table =
      RunCommand(WithFewDescriptors(Heapsift({"ps"}))).out;
  EXPECT_EQ(std::ranges::count_if(Lines(table),
                                  [&](const std::string& row) {
                                    return row.find(ledgers()) != row.npos;
                                  }),
            2000);
}

TEST_F(ScaleTest, ServeListsThousandsAndAProcessWithNoLedger) {
  AddLive(2000);
  const std::string idle =
      Start(Family({"idle"}, {{"HEAPSIFT_SAMPLE_BYTES", "1T"}}));
  const std::string port =
      Serve(WithFewDescriptors(Heapsift({"serve", "--listen", "127.0.0.1:0"})));
  const std::string targets = Fetch(port, "/targets");
  EXPECT_GE(Lines(targets).size(), 2000U);
  EXPECT_EQ(targets.find('"' + idle + '"'), targets.npos);
  EXPECT_NE(Fetch(port, "/").find("pid=" + idle + "&amp;debug=1\">no ledger"),
            std::string::npos);
}

TEST_F(ScaleTest, ADumpOfARunningProcessOpensNoOtherLedger) {
  AddLive(2000);
  const std::string pid =
      Start(Family({"idle"}, {{"HEAPSIFT_SAMPLE_BYTES", "0"}}));
  EXPECT_LT(CountCalls(Heapsift({"dump", pid}), ".ledger"), 20U);
  EXPECT_THAT(FindProfiles(output(), "dump"), SizeIs(1));
}

}  // namespace
}  // namespace heapsift::test
