// HEAPPROFILE and its companions.

#include <csignal>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "tests/gperftools/heap_files.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;
using testing::UnorderedElementsAre;

constexpr int64_t kMiB = int64_t{1} << 20;
constexpr Values kKeepSmall = {1000, 100000, 1000, 100000};

std::string Dump(int number, const std::string& prefix = "app") {
  return absl::StrFormat("%s.%04d.heap", prefix, number);
}

Environment WithPrefix(Environment environment = {}) {
  environment["HEAPPROFILE"] = "app";
  return environment;
}

Environment WithSignal(Environment environment = {}) {
  environment["HEAPPROFILESIGNAL"] = std::to_string(SIGUSR2);
  return WithPrefix(environment);
}

// Real gperftools passes these too, which shows that they expect what it does.
class SameAsGperftools : public HostTest {};

TEST_P(SameAsGperftools, GoPprofSeesEveryAllocation) {
  Run("known", WithPrefix());
  ASSERT_THAT(Files(), ElementsAre(Dump(1)));
  EXPECT_THAT(Lines(ReadFile(Path(Dump(1)))).at(0),
              AllOf(StartsWith("heap profile: "), EndsWith("] @ heapprofile")));
  const Profile profile = Read(Dump(1));
  EXPECT_EQ(profile.AtLeaf("KeepSmall"), kKeepSmall);
  EXPECT_EQ(profile.AtLeaf("KeepLarge"), (Values{3, 3 * kMiB, 3, 3 * kMiB}));
  EXPECT_EQ(profile.AtLeaf("ChurnLarge"), (Values{5, 5 * kMiB, 0, 0}));
  EXPECT_EQ(profile.Under("main").alloc_objects, 1009);
  EXPECT_THAT(profile.SamplesUnder("KeepSmall"), SizeIs(1));
  // gperftools 2.10 writes the largest first, as we do, but 2.16 does not.
  if (GetParam().name == "Gperftools") return;
  EXPECT_TRUE(profile.samples.at(0).Has("KeepLarge"));
}

TEST_P(SameAsGperftools, PerlPprofSeesEveryAllocation) {
  Run("known", WithPrefix());
  EXPECT_EQ(ReadWithPerl(Dump(1), "--inuse_space", "KeepSmall"), 100000);
  EXPECT_EQ(ReadWithPerl(Dump(1), "--alloc_objects", "ChurnLarge"), 5);
}

// Each of the next six has two automatic dumps, and one at exit.
TEST_P(SameAsGperftools, DumpsByBytesAllocated) {
  Run("churn_10M",
      WithPrefix({{"HEAP_PROFILE_ALLOCATION_INTERVAL", "4000000"}}));
  ASSERT_THAT(Files(), SizeIs(3));
  EXPECT_EQ(Read(Dump(2)).AtLeaf("ChurnLarge").alloc_objects, 8);
}

TEST_P(SameAsGperftools, DumpsByBytesFreed) {
  Run("churn_10M",
      WithPrefix({{"HEAP_PROFILE_DEALLOCATION_INTERVAL", "4000000"}}));
  EXPECT_THAT(Files(), SizeIs(3));
}

TEST_P(SameAsGperftools, DumpsWhileTheProgramOnlyFrees) {
  Run("only_free",
      WithPrefix({{"HEAP_PROFILE_DEALLOCATION_INTERVAL", "4000000"}}));
  EXPECT_THAT(Files(), SizeIs(3));
}

TEST_P(SameAsGperftools, DumpsByGrowth) {
  Run("keep_10M", WithPrefix({{"HEAP_PROFILE_INUSE_INTERVAL", "4000000"}}));
  ASSERT_THAT(Files(), SizeIs(3));
  EXPECT_EQ(Read(Dump(2)).AtLeaf("KeepLarge").inuse_objects, 8);
}

TEST_P(SameAsGperftools, DumpsForEachGibibyteAllocatedByDefault) {
  Run("churn_2500M", WithPrefix());
  EXPECT_THAT(Files(), SizeIs(3));
}

TEST_P(SameAsGperftools, DumpsForEach100MebibytesOfGrowthByDefault) {
  Run("keep_250M", WithPrefix());
  EXPECT_THAT(Files(), SizeIs(3));
}

TEST_P(SameAsGperftools, ZeroTurnsATriggerOff) {
  Run("churn_2500M", WithPrefix({{"HEAP_PROFILE_ALLOCATION_INTERVAL", "0"}}));
  EXPECT_THAT(Files(), SizeIs(1));
}

TEST_P(SameAsGperftools, ChurnIsNotGrowth) {
  Run("churn_10M", WithPrefix({{"HEAP_PROFILE_INUSE_INTERVAL", "4000000"}}));
  EXPECT_THAT(Files(), SizeIs(1));
}

TEST_P(SameAsGperftools, DumpsByTime) {
  Run("until_second_dump", WithPrefix({{"HEAP_PROFILE_TIME_INTERVAL", "1"}}));
  EXPECT_THAT(Files(), testing::IsSupersetOf({Dump(1), Dump(2), Dump(3)}));
}

TEST_P(SameAsGperftools, DumpsOnASignal) {
  Run("signal", WithSignal());
  ASSERT_THAT(Files(), ElementsAre(Dump(1), Dump(2)));
  EXPECT_EQ(Read(Dump(1)).Under("main").inuse_space, kKeepSmall.inuse_space);
  EXPECT_EQ(Read(Dump(2)).AtLeaf("KeepLarge").inuse_space, kMiB);
}

TEST_P(SameAsGperftools, RemovesOnlyItsPrefixsOldProfiles) {
  for (const char* name :
       {"app.0007.heap", "app.notes", "app_12.0001.heap", "apple.0001.heap"}) {
    WriteFile(Path(name), "old");
  }
  Run("known", WithPrefix());
  EXPECT_THAT(Files(), ElementsAre(Dump(1), "app.notes", "app_12.0001.heap",
                                   "apple.0001.heap"));
}

TEST_P(SameAsGperftools, CleanupCanBeTurnedOff) {
  WriteFile(Path(Dump(1)), "old");
  WriteFile(Path(Dump(7)), "old");
  Run("known", WithPrefix({{"HEAP_PROFILE_CLEANUP", "false"}}));
  EXPECT_THAT(Files(), ElementsAre(Dump(1), Dump(7)));
  EXPECT_THAT(ReadFile(Path(Dump(1))), StartsWith("heap profile: "));
}

TEST_P(SameAsGperftools, AnExecutedChildHasItsOwnFiles) {
  const std::string child = Dump(1, "app_" + Run("exec", WithSignal()).out);
  ASSERT_THAT(Files(), ElementsAre(Dump(1), Dump(2), child));
  EXPECT_EQ(Read(child).Under("main").inuse_space, 777);
}

TEST_P(SameAsGperftools, ExecutingItselfKeepsEarlierDumps) {
  Run("exec_self", WithSignal());
  EXPECT_THAT(Files(), SizeIs(2));
}

// What heapsift adds, or gperftools 2.10 lacks.
class Variables : public HostTest {};

TEST_P(Variables, PrintsNothing) {
  EXPECT_EQ(Run("signal", WithSignal()).err, "");
}

TEST_P(Variables, AForkedChildHasItsOwnFiles) {
  const std::string child = Dump(1, "app_" + Run("fork", WithSignal()).out);
  ASSERT_THAT(Files(), ElementsAre(Dump(1), Dump(2), child));
  EXPECT_EQ(Read(child).AtLeaf("KeepInChild").inuse_space, 777);
  EXPECT_EQ(Read(Dump(2)).AtLeaf("KeepInChild"), Values{});
}

TEST_P(Variables, ASampleIntervalGivesUnbiasedEstimates) {
  Run("many", WithPrefix({{"TCMALLOC_SAMPLE_PARAMETER", "16384"}}));
  const int64_t bytes = Read(Dump(1)).AtLeaf("KeepMany").inuse_space;
  // About 2400 samples, so this allows six standard deviations.
  EXPECT_NEAR(bytes, 40e6, 5e6);
  EXPECT_NE(bytes, 40'000'000) << "every allocation was recorded";
}

TEST_P(Variables, UsePidNamesTheFirstProcessToo) {
  const Outcome run = Run("known", WithPrefix({{"HEAPPROFILE_USE_PID", "1"}}));
  EXPECT_THAT(Files(), ElementsAre(Dump(1, "app_" + std::to_string(run.pid))));
}

TEST_P(Variables, ClusterJobsGetSuffixes) {
  Run("known", WithPrefix({{"PMIX_RANK", "3"}, {"PMI_RANK", "9"}}));
  Run("known", WithPrefix({{"SLURM_JOB_ID", "70"}, {"SLURM_PROCID", "4"}}));
  Run("known", WithPrefix({{"PMI_RANK", "5"}}));
  const pid_t pid = Run("known", WithPrefix({{"OMPI_HOME", "/opt"}})).pid;
  EXPECT_THAT(Files(),
              UnorderedElementsAre(Dump(1, "app.rank-3"), Dump(1, "app.rank-5"),
                                   Dump(1, "app.slurmid-4"),
                                   Dump(1, "app_" + std::to_string(pid))));
}

TEST_P(Variables, ARelativePrefixSurvivesChdir) {
  std::filesystem::create_directory(Path("elsewhere"));
  Run("chdir", WithPrefix());
  EXPECT_THAT(Files(), ElementsAre(Dump(1), "elsewhere"));
}

TEST_P(Variables, OurOutputVariableWins) {
  Run("many", WithPrefix({{"HEAPSIFT_OUTPUT", "ours"}}));
  EXPECT_THAT(Files(), ElementsAre("ours"));
  EXPECT_THAT(Files("ours"),
              ElementsAre(EndsWith(".peak.pb.gz"), EndsWith(".exit.pb.gz")));
}

TEST_P(Variables, AnEmptyPrefixMeansUnset) {
  Run("many", {{"HEAPPROFILE", ""}});
  EXPECT_THAT(Files(), SizeIs(0));
}

TEST_P(Variables, ABadValueGetsOneMessageAndLosesNoProfile) {
  for (const auto& [name, value] : {std::pair{"HEAPPROFILESIGNAL", "9"},
                                    {"HEAPPROFILESIGNAL", "999"},
                                    {"HEAPPROFILESIGNAL", "junk"},
                                    {"HEAP_PROFILE_INUSE_INTERVAL", "junk"}}) {
    EXPECT_THAT(Lines(Run("known", WithPrefix({{name, value}})).err),
                ElementsAre(AllOf(StartsWith("heapsift: "), HasSubstr(name))));
    EXPECT_TRUE(std::filesystem::remove(Path(Dump(1)))) << name << "=" << value;
  }
}

TEST_P(Variables, AnUnwritablePrefixGetsOneMessage) {
  WriteFile(Path("file"), "");
  EXPECT_THAT(Lines(Run("keep_250M", {{"HEAPPROFILE", "file/app"}}).err),
              ElementsAre(AllOf(StartsWith("heapsift: "), HasSubstr("file"))));
}

TEST_P(Variables, NoSignalIsLostInsideMalloc) {
  const Process process(
      Scenario("until_stopped",
               WithSignal({{"HEAP_PROFILE_ALLOCATION_INTERVAL", "0"}})));
  ASSERT_TRUE(WaitUntil([&] { return !process.out().empty(); }));
  constexpr int kSignals = 20;
  for (int i = 1; i <= kSignals; ++i) {
    process.Signal(SIGUSR2);
    ASSERT_TRUE(
        WaitUntil([&] { return std::filesystem::exists(Path(Dump(i))); }));
    EXPECT_THAT(ReadFile(Path(Dump(i))), HasSubstr("\nMAPPED_LIBRARIES:\n"));
  }
  WriteFile(Path("stop"), "");
  EXPECT_TRUE(process.Wait().ok());
  EXPECT_THAT(Files(), SizeIs(kSignals + 2));
}

TEST_P(Variables, GperftoolsLoadedLaterLeavesTheSignalToUs) {
  Run("load_gperftools", WithSignal());
  EXPECT_EQ(Read(Dump(2)).AtLeaf("KeepSmall"), kKeepSmall);
}

TEST_P(Variables, TheProgramStillSeesThem) {
  EXPECT_EQ(
      Run("variables", WithPrefix({{"TCMALLOC_SAMPLE_PARAMETER", "4096"}})).out,
      "app;4096;");
}

INSTANTIATE_TEST_SUITE_P(, SameAsGperftools,
                         testing::Values(Host{"Gperftools",
                                              "workload_with_gperftools"},
                                         Host{"Shim", "workload", {kShim}},
                                         Host{"ReplacementOverLinked",
                                              "workload_with_gperftools",
                                              {kReplacement}}),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(
    , Variables,
    testing::Values(
        Host{"Shim", "workload", {kShim}},
        Host{"Replacement", "workload", {kReplacement}},
        Host{"ShimOverJemalloc", "workload", {kShim, "libjemalloc.so.2"}},
        Host{"ShimOverLinked", "workload_with_gperftools", {kShim}},
        Host{"ReplacementOverLinked",
             "workload_with_gperftools",
             {kReplacement}},
        Host{"ShimOverPreloaded", "workload", {kShim, kGperftools}}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace heapsift::test
