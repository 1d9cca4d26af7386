// `heapsift ps` shows every process that has the library, and how each ended.

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "tests/crowds/crowd_test.h"

namespace heapsift::test {
namespace {

class ListingTest : public CrowdTest {
 protected:
  void ExpectNoLedger(const std::string& pid, const std::string& cause) const {
    EXPECT_THAT(PsRowsOf(pid),
                ElementsAre(ContainsRegex(
                    " live +family +- +- +[0-9.]+ .iB +- +2.* none$")));
    for (const char* command : {"dump", "top"}) {
      const Outcome outcome = RunCommand(Heapsift({command, pid}));
      EXPECT_EQ(outcome.exit_code, 1);
      EXPECT_THAT(outcome.err, AllOf(HasSubstr("no ledger"), HasSubstr(cause)));
    }
    EXPECT_THAT(OutputOf(Heapsift({"why", "--json", pid})),
                AllOf(HasSubstr("no ledger"), HasSubstr(cause)));
  }
};

TEST_F(ListingTest, AnIdleDaemonIsListedWithTheHeapThatItInherited) {
  for (const char* scenario : {"fork_twice", "daemon"}) {
    const std::string pid = Start(Family({scenario}));
    const absl::Cleanup end = [&] { kill(std::stoi(pid), SIGKILL); };
    EXPECT_THAT(PsRowsOf(pid),
                ElementsAre(ContainsRegex(" live +family +16\\.. MiB ")))
        << scenario;
  }
}

TEST_F(ListingTest, ADaemonWithNoSampleIsListed) {
  const std::string pid =
      Start(Family({"unsampled_daemon"}, {{"HEAPSIFT_SAMPLE_BYTES", "1T"}}));
  const absl::Cleanup end = [&] { kill(std::stoi(pid), SIGKILL); };
  ExpectNoLedger(pid, "no sample yet");
}

TEST_F(ListingTest, SaysWhyAProcessHasNoLedger) {
  ExpectNoLedger(Start(Family({"fork_confined"})), "under a seccomp filter");
  ExpectNoLedger(Start(Family({"idle"}, {{"HEAPSIFT_LEDGER_DIR", "off"}})),
                 "it runs with HEAPSIFT_LEDGER_DIR=off");
  ExpectNoLedger(Start(Family({"idle"}, {{"HEAPSIFT_CONFINED", "1"}})),
                 "HEAPSIFT_CONFINED=1");
}

TEST_F(ListingTest, AParentsLedgerDoesNotPassForItsChilds) {
  ExpectNoLedger(Start(Family({"clone"})), "no sample yet");
  const std::string parent = std::to_string(processes_.back()->pid());
  EXPECT_THAT(PsRowsOf(parent), ElementsAre(HasSubstr(ledgers())));
  EXPECT_THAT(OutputOf(Heapsift({"why", "--json", parent})),
              HasSubstr("1 profiled descendant; add --tree"));
  EXPECT_THAT(OutputOf(Heapsift({"why", "--json", "--tree", parent})),
              HasSubstr("1 of the processes has no ledger"));
}

TEST_F(ListingTest, AProcessInAnotherPidNamespaceHasThePidThatWeSee) {
  const Words unshare = {"unshare", "--pid", "--fork", "--kill-child"};
  Command probe = {.argv = unshare};
  probe.argv.push_back("true");
  if (!RunCommand(probe).ok()) GTEST_SKIP() << "cannot make a pid namespace";
  const auto start_inside = [&](const char* interval) {
    Command command = Family({"idle"}, {{"HEAPSIFT_SAMPLE_BYTES", interval}});
    command.argv.insert(command.argv.begin(), unshare.begin(), unshare.end());
    EXPECT_EQ(Start(command), "1");
    const std::string outer = std::to_string(processes_.back()->pid());
    return std::to_string(
        std::stoi(ReadFile("/proc/" + outer + "/task/" + outer + "/children")));
  };
  EXPECT_THAT(PsRowsOf(start_inside("0")),
              ElementsAre(HasSubstr("/heapsift.1.")));
  ExpectNoLedger(start_inside("1T"), "no sample yet");
}

TEST_F(ListingTest, ShowsHowEachProcessEnded) {
  const auto rows_after = [&](const char* how) {
    return PsRowsOf(std::to_string(RunCommand(Family({"end", how})).pid));
  };
  const auto ended_by = [](const std::string& words) {
    return ElementsAre(ContainsRegex(" dead .*:[0-9]{2} +-  " + words + " +/"));
  };
  EXPECT_THAT(rows_after("kill"), ended_by("kill or crash"));
  EXPECT_THAT(rows_after("_exit"), ended_by("_exit"));
  EXPECT_THAT(rows_after("exec"), ended_by("exec"));
  EXPECT_THAT(rows_after("filter"), ended_by("confined exit"));
  EXPECT_THAT(rows_after("exit"), ended_by("exit"));
}

}  // namespace
}  // namespace heapsift::test
