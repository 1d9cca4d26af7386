// A failed allocation is explained, and its caller sees the usual failure.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <vector>

#include "tests/memory_errors/failure_reports.h"
#include "tests/memory_errors/library_test.h"

namespace heapsift::test {
namespace {

using testing::ContainsRegex;
using testing::IsEmpty;

constexpr int64_t kAddressSpace = 256 << 20;
constexpr char kOutOfMemory[] = "out of memory";

std::vector<std::string> OomProfiles(const ProfiledRun& run) {
  return FindProfiles(run.directory(), "oom", run.outcome().pid);
}

int CountReports(const ProfiledRun& run) {
  return SortMessages(run.outcome()).failure_reports;
}

void ExpectReport(const ProfiledRun& run, int64_t size,
                  const std::string& cause, const std::string& function) {
  EXPECT_THAT(run.outcome().err,
              ContainsRegex("heapsift: allocation of " + std::to_string(size) +
                            " bytes failed \\(" + cause + "\\) in thread " +
                            std::to_string(run.outcome().pid) +
                            " of [a-z_]+, with about [0-9]+ bytes live" +
                            StackOf({function})));
}

// What the one oom profile says that Hoard holds.
int64_t HoardInProfile(const ProfiledRun& run) {
  const std::vector<std::string> paths = OomProfiles(run);
  EXPECT_EQ(paths.size(), 1) << run.outcome();
  return ReadProfile(paths.at(0)).AtLeaf("Hoard").inuse_space;
}

class FailuresTest : public LibraryTest {
 protected:
  // `heapsift run` asks for reports of sampled failures.
  static Environment AsUnderRun(Environment environment = {}) {
    environment["HEAPSIFT_RUN_ID"] = "1";
    return WithLibrary(environment);
  }

  // The program checks for null and ENOMEM, or bad_alloc.
  static Command Exhauster(const std::string& scenario,
                           const Environment& environment = {}) {
    return Subject({"exhauster", scenario}, AsUnderRun(environment));
  }
};

TEST_P(FailuresTest, NamesTheConstructorThatWroteToNull) {
  const ProfiledRun run = ProfiledRun(Subject({"careless_host"}, AsUnderRun()));
  EXPECT_EQ(run.outcome().signal, SIGSEGV) << run.outcome();
  ExpectReport(run, kAddressSpace, kOutOfMemory, "BuildLookupTable");
  ASSERT_EQ(OomProfiles(run).size(), 1);
  EXPECT_NO_THROW(ReadProfile(OomProfiles(run)[0]));
}

TEST_P(FailuresTest, ShowsWhoFilledTheAddressSpace) {
  const ProfiledRun run(
      Exhauster("hoard_large", {{"HEAPSIFT_SAMPLE_BYTES", "64K"}}));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  ExpectReport(run, 8 << 20, kOutOfMemory, "Hoard");
  EXPECT_EQ(HoardInProfile(run), std::stoll(run.outcome().out));
}

TEST_P(FailuresTest, ReportsAnUnsampledFailureOnlyOnRequest) {
  const ProfiledRun quiet(
      Exhauster("hoard_small", {{"HEAPSIFT_SAMPLE_BYTES", "0"}}));
  EXPECT_TRUE(quiet.outcome().ok()) << quiet.outcome();
  EXPECT_EQ(CountReports(quiet), 0);
  EXPECT_THAT(OomProfiles(quiet), IsEmpty());

  // No address space at all is left for the report.
  const ProfiledRun run(
      Exhauster("hoard_small", {{"HEAPSIFT_REPORT_FAILURES", "1"}}));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  ExpectReport(run, 1000, kOutOfMemory, "Hoard");
  const double hoard = std::stod(run.outcome().out);
  EXPECT_NEAR(HoardInProfile(run), hoard, hoard * 0.4);
}

TEST_P(FailuresTest, NewStillThrows) {
  const ProfiledRun run(Exhauster("new"));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  ExpectReport(run, kAddressSpace, kOutOfMemory, "NewInVain");
  EXPECT_EQ(CountReports(run), 1);
}

TEST_P(FailuresTest, LimitsReportsAndProfiles) {
  const ProfiledRun run(Exhauster("fail_often"));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  // Five, and one for each ten seconds that the run may take.
  EXPECT_GE(CountReports(run), 5);
  EXPECT_LE(CountReports(run), 5 + kDefaultTimeLimit.count() / 10);
  EXPECT_EQ(OomProfiles(run).size(), 1);
}

TEST_P(FailuresTest, ASizeProbeWritesNoProfile) {
  const ProfiledRun run(Exhauster("probe"));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  ExpectReport(run, SIZE_MAX / 4, "more than this machine has", "AskInVain");
  EXPECT_THAT(OomProfiles(run), IsEmpty());
}

TEST_P(FailuresTest, SizeProbesDoNotHideARealFailure) {
  const ProfiledRun run(Exhauster("probe_then_fail"));
  ExpectReport(run, kAddressSpace, kOutOfMemory, "AskInVain");
  EXPECT_EQ(OomProfiles(run).size(), 1);
}

TEST_P(FailuresTest, FailAtFailsExactlyOneAllocation) {
  std::vector<int> others;  // Allocations before the program's own.
  for (const int n : {500, 501, 900}) {
    const std::string text = std::to_string(n);
    const ProfiledRun run(Exhauster("try_many", {{"HEAPSIFT_FAIL_AT", text}}));
    ASSERT_TRUE(run.outcome().ok()) << run.outcome();
    ASSERT_EQ(Lines(run.outcome().out).size(), 1) << run.outcome();
    ExpectReport(run, 24, "HEAPSIFT_FAIL_AT=" + text, "TryMany");
    others.push_back(n - 1 - std::stoi(run.outcome().out));
  }
  EXPECT_GE(others[0], 0);
  EXPECT_LT(others[0], 20);
  EXPECT_THAT(others, testing::Each(others[0]));
}

TEST_P(FailuresTest, TheHeapLimitIsExactWhenEverythingIsRecorded) {
  constexpr int64_t kLimit = 1 << 20;
  const ProfiledRun run(Exhauster(
      "hoard_small", RecordEverything({{"HEAPSIFT_HEAP_LIMIT", "1M"}})));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  ExpectReport(run, 1000, "HEAPSIFT_HEAP_LIMIT=1048576", "Hoard");
  ASSERT_EQ(HoardInProfile(run), std::stoll(run.outcome().out));
  const int64_t live = ReadProfile(OomProfiles(run)[0]).Total().inuse_space;
  EXPECT_LE(live, kLimit);
  EXPECT_GT(live + 1000, kLimit);
}

TEST_P(FailuresTest, TheHeapLimitIsCloseByDefault) {
  constexpr double kLimit = 64 << 20;
  const ProfiledRun run(
      Exhauster("hoard_small", {{"HEAPSIFT_HEAP_LIMIT", "64M"}}));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_NEAR(std::stod(run.outcome().out), kLimit, kLimit * 6 * 0.016);
}

TEST_P(FailuresTest, TheHeapLimitCreditsFreesAndReallocs) {
  const ProfiledRun run(
      Exhauster("stay_under", {{"HEAPSIFT_HEAP_LIMIT", "1M"}}));
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(CountReports(run), 1);
}

TEST_P(FailuresTest, ALongReportDoesNotWaitForAStalledReader) {
  Command command = Subject({"exhauster", "far_down"}, AsUnderRun());
  command.time_limit = std::chrono::seconds(20);
  // One page, and a reader that never reads.
  command.before_exec = [] {
    int ends[2];
    if (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, 4096) < 0) _exit(126);
    dup2(ends[1], STDERR_FILENO);
  };
  const ProfiledRun run(command);
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(OomProfiles(run).size(), 1);
}

INSTANTIATE_FOR_LIBRARIES(FailuresTest);

}  // namespace
}  // namespace heapsift::test
