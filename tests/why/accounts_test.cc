// What `heapsift why` says of programs that hold known amounts.

#include <algorithm>
#include <cmath>

#include "tests/harness/allocators.h"
#include "tests/why/holder_test.h"

namespace heapsift::test {
namespace {

double KernelsBytes(pid_t pid, const std::string& key) {
  const std::string status =
      ReadFile("/proc/" + std::to_string(pid) + "/status");
  return 1024 * std::stod(status.substr(status.find(key) + key.size()));
}

// "SpawnTask (holder.c:12)", for a function that is written on one line.
std::string WithItsLine(const std::string& function) {
  const std::string source = ReadFile(Runfile("tests/why/holder.c"));
  const std::string before =
      source.substr(0, source.find("SITE void " + function));
  return function + ":" + std::to_string(std::ranges::count(before, '\n') + 1);
}

std::vector<std::string> LinesOf(const nlohmann::json& site) {
  std::vector<std::string> lines;
  for (const nlohmann::json& frame : site["frames"]) {
    lines.push_back(frame["function"].get<std::string>() + ":" +
                    frame["line"].dump());
  }
  return lines;
}

struct Allocator {
  const char* name;
  Environment (*preload)();
  // No page is empty, so no setting of the allocator would help.
  const char* advice;
};

class KnownAmountsTest : public HolderTest,
                         public testing::WithParamInterface<Allocator> {};

TEST_P(KnownAmountsTest, EachPartIsWithinATenthOrItsError) {
  // The kernel may take a file's pages away at any moment.
  pid_t pid = 0;
  double files_before = 0;
  for (int tries = 0; tries < 3 && files_before < 32 * kMebibyte; ++tries) {
    pid = Hold("mixed", GetParam().preload());
    files_before = KernelsBytes(pid, "RssFile:");
  }
  const Why why(pid);
  const double rss = KernelsBytes(pid, "VmRSS:");
  const double reclaimed =
      std::abs(files_before - KernelsBytes(pid, "RssFile:"));
  SCOPED_TRACE(why.Summary());
  const auto expect = [&](const char* part, double mebibytes,
                          double error = 0) {
    EXPECT_NEAR(why.Part(part), mebibytes * kMebibyte,
                std::max(mebibytes * kMebibyte / 10, error))
        << part;
  };
  // Twice the stated error, which is itself two standard deviations.
  const double error = 2 * why["malloc_in_use_error"].get<double>();
  EXPECT_LT(error, 40 * kMebibyte);
  expect("malloc_in_use", 96, error);
  // It also holds what the allocator keeps for itself.
  expect("allocator_free", 96, error + 8 * kMebibyte);
  expect("mappings", 64);
  expect("thread_stacks", 32);
  expect("shared", 32);
  // With the libraries.
  EXPECT_NEAR(why.Part("files"), 35 * kMebibyte, 3.5 * kMebibyte + reclaimed);
  EXPECT_LT(why.Part("unexplained"), why.Rss() / 50);
  EXPECT_LT(why.Part("profiler"), 3 * kMebibyte);
  double sum = 0;
  for (const nlohmann::json& part : why["memory"]) sum += part.get<double>();
  EXPECT_EQ(sum, why.Rss());
  EXPECT_NEAR(sum, rss, kMebibyte + reclaimed);
  EXPECT_EQ(why.Under("OwnMapping"), 64 * kMebibyte);
  EXPECT_THAT(why.SitesUnder("StartWorkers"), Not(IsEmpty()));
  EXPECT_EQ(why["unjoined_threads"], 0);

  const std::string screen = Heapsift({"why", this->pid()});
  EXPECT_LE(std::ranges::count(screen, '\n'), 24) << screen;
  EXPECT_THAT(why.FactIds(), testing::Contains(GetParam().advice));
  EXPECT_THAT(screen, Not(ContainsRegex("MALLOC_|ReleaseFreeMemory")));
}

INSTANTIATE_TEST_SUITE_P(
    Allocators, KnownAmountsTest,
    testing::Values(
        Allocator{"glibc", [] { return Environment(); }, "trim_useless"},
        Allocator{"jemalloc", [] { return Preload(ShimPath(), kJemalloc); },
                  "separate_lifetimes"},
        Allocator{"tcmalloc", [] { return Preload(ShimPath(), kTcmalloc); },
                  "separate_lifetimes"},
        Allocator{"replacement", [] { return Preload(ReplacementPath()); },
                  "separate_lifetimes"}),
    [](const auto& info) { return info.param.name; });

TEST_F(HolderTest, FragmentationSaysWhatTrimmingWouldReturn) {
  const Why why(Hold("fragments"));
  SCOPED_TRACE(why.Summary());
  EXPECT_NEAR(why.Part("allocator_free"), 122.5 * kMebibyte, 2 * kMebibyte);
  EXPECT_NEAR(why["trimmable"], 120 * kMebibyte, 2 * kMebibyte);
  EXPECT_EQ(why["arenas"], 5);
  const std::string screen = Heapsift({"why", pid()});
  EXPECT_THAT(Lines(screen)[0], HasSubstr("fragmentation"));
  EXPECT_THAT(screen, ContainsRegex("malloc_trim.0. would return about 1[12]"));
  EXPECT_THAT(screen, ContainsRegex("shrank most since the peak: [^\n]*Burst"));
}

TEST_F(HolderTest, LeakedMappingsNameTheirLine) {
  const Why why(Hold("mappings"));
  const nlohmann::json& site = why["sites"][0];
  EXPECT_EQ(site["kind"], "mmap");
  EXPECT_EQ(site["bytes"], 100 * kMebibyte);
  EXPECT_EQ(site["count"], 100);
  EXPECT_THAT(LinesOf(site), testing::Contains(WithItsLine("MapSegment")));
  EXPECT_THAT(why["answer"], ContainsRegex("own mappings.*holder.c:"));
}

TEST_F(HolderTest, OnlyUnjoinedThreadsAreBlamed) {
  const pid_t pid = Hold("threads");
  ASSERT_TRUE(WaitUntil([&] { return Why(pid)["unjoined_threads"] == 300; }))
      << Why(pid).Summary();
  const Why why(pid);
  const nlohmann::json& site = why["sites"][0];
  EXPECT_EQ(site["kind"], "thread");
  EXPECT_EQ(site["unjoined"], 300);
  // glibc gives back all but the top few pages of an ended thread's stack.
  EXPECT_NEAR(site["bytes"], 7 * kMebibyte, 2 * kMebibyte);
  EXPECT_THAT(LinesOf(site), testing::Contains(WithItsLine("SpawnTask")));
  EXPECT_LT(why.Under("JoinedTask") + why.Under("DetachedTask"), kMebibyte);
  EXPECT_THAT(why["answer"],
              HasSubstr("300 threads ended without being joined"));
  EXPECT_THAT(why.FactIds(), testing::Contains("join_threads"));
}

TEST_F(HolderTest, WhatWasNeverWrittenIsNotResident) {
  const Why why(Hold("sparse"));
  EXPECT_EQ(why.Under("Untouched", "requested_bytes"), 1024 * kMebibyte);
  EXPECT_NEAR(why.Under("Untouched", "resident_bytes"), 33 * kMebibyte,
              2 * kMebibyte);
  EXPECT_NEAR(why.Part("malloc_in_use"), 33 * kMebibyte, 2 * kMebibyte);
  EXPECT_LT(why.Under("OnlyRead"), kMebibyte);
  EXPECT_THAT(Heapsift({"why", pid()}), HasSubstr("1.0 GiB requested"));
}

TEST_F(HolderTest, FollowsEveryCutAndTrustsTheKernel) {
  const Why why(Hold("cuts"));
  for (const auto& [site, mebibytes] : {std::pair{"Holed", 10},
                                        {"Covered", 5},
                                        {"Covering", 3},
                                        {"BeforeMove", 0},
                                        {"Moved", 7},
                                        {"Break", 4},
                                        {"UnmappedUnseen", 0}}) {
    EXPECT_EQ(why.Under(site), mebibytes * kMebibyte) << site;
  }
  EXPECT_EQ(why.Part("mappings"), 29 * kMebibyte);

  const std::string path = directory_.Path("mappings.pb.gz");
  Heapsift({"dump", "--mappings", pid(), "-o", path});
  const std::string top = OutputOf(Pprof({"-top", "-cum", path}));
  EXPECT_THAT(top, ContainsRegex(" 10MB [^\n]* Holed"));
  EXPECT_THAT(top, Not(HasSubstr("UnmappedUnseen")));
  Heapsift({"dump", pid(), "-o", path});
  EXPECT_EQ(ReadProfile(path).sample_types.size(), 4);
  EXPECT_THAT(ReadProfile(path).SamplesUnder("Holed"), IsEmpty());
}

TEST_F(HolderTest, AMappingThatWasMissedIsUnexplained) {
  const Why why(Hold("unseen"));
  EXPECT_NEAR(why.Part("unexplained"), 64 * kMebibyte, kMebibyte);
  EXPECT_THAT(why.FactIds(), testing::Contains("unexplained_unseen"));
}

TEST_F(HolderTest, NoRuntimeIsBlamedForMappingsThatWereNotRecorded) {
  EXPECT_THAT(Why(Hold("mappings", {{"HEAPSIFT_MAPPINGS", "0"},
                                    {"HEAPSIFT_SAMPLE_BYTES", "1"}}))
                  .FactIds(),
              testing::Contains("unexplained_without_mappings"));
  EXPECT_THAT(Why(Hold("mappings", {{"HEAPSIFT_LEDGER_DIR", "off"}})).FactIds(),
              testing::Contains("unexplained_without_ledger"));
}

TEST_F(HolderTest, AnUnprofiledHelperChangesNeitherAdviceNorCount) {
  const pid_t parent = Start(
      {.argv = {"sh", "-c", R"(env -u LD_PRELOAD sleep 60 & exec "$0" unseen)",
                Runfile("tests/why/holder")}});
  // The helper has the library until it executes sleep.
  EXPECT_TRUE(WaitUntil(
      [&] {
        return std::ranges::count(Why(parent).FactIds(),
                                  "descendants_left_out") == 0;
      },
      std::chrono::seconds(30)));
  const Why tree(parent, {"--tree"});
  EXPECT_EQ(tree["processes"], 2);
  EXPECT_THAT(tree.FactIds(), testing::Contains("unexplained_unseen"));
}

TEST_F(HolderTest, WithoutALedgerNoSitesArePromised) {
  EXPECT_THAT(Why(Hold("small", {{"HEAPSIFT_LEDGER_DIR", "off"}})).FactIds(),
              testing::Contains("needs_ledger"));
}

TEST_F(HolderTest, APrivateMappingOfDevZeroIsTheProgramsOwn) {
  const Why why(Hold("zeroes"));
  EXPECT_EQ(why.Part("mappings"), 16 * kMebibyte);
  EXPECT_THAT(why["answer"], ContainsRegex("own mappings.*MappedZeroes"));
}

TEST_F(HolderTest, BlocksWhereAMappingWasAreNotItsLeak) {
  const Why why(Hold("stale"));
  EXPECT_LT(why.Part("mappings"), kMebibyte) << why.Summary();
  EXPECT_NEAR(why.Part("malloc_in_use"), 112 * kMebibyte, 4 * kMebibyte);
}

TEST_F(HolderTest, AVastMappingGetsWhatIsNowhereElse) {
  EXPECT_NEAR(Why(Hold("vast")).Under("Vast"), 64 * kMebibyte, 2 * kMebibyte);
}

TEST_F(HolderTest, StaticDataIsNotCalledDroppable) {
  EXPECT_THAT(Why(Hold("static")).FactIds(),
              testing::Contains("written_files"));
}

TEST_F(HolderTest, TheAllocatorsStaticDataIsNotThePrograms) {
  // A forked shell has touched few pages of code, so the data stands out.
  Start({.argv = {"sh", "-c", "{ sleep 60; :; } & echo $!; wait"},
         .environment = Preload(ReplacementPath())});
  const Why why(std::stoi(holder().out()));
  EXPECT_THAT(why.FactIds(), Not(testing::Contains("written_files")));
}

TEST_F(HolderTest, AFullLedgerDoesNotMakeALeakLookFreed) {
  const Why why(Start({.argv = {"prlimit", "--fsize=65536",
                                Runfile("tests/why/holder"), "small"},
                       .environment = {{"HEAPSIFT_SAMPLE_BYTES", "16K"}}}));
  EXPECT_LT(why.Part("allocator_free"), 5 * kMebibyte) << why.Summary();
  EXPECT_THAT(why.FactIds(), testing::Contains("coarser_samples"));
  EXPECT_THAT(why.FactIds(),
              Not(testing::Contains(testing::StartsWith("untouched"))));
}

TEST_F(HolderTest, OurTablesStayOutOfARangeThatWasJustUnmapped) {
  EXPECT_NO_THROW(Hold("pieces"));
}

TEST_F(HolderTest, ANewThreadMayFreeThePlaceOfItsId) {
  EXPECT_NO_THROW(Hold("freed_ids"));
}

TEST_F(HolderTest, SaysWhenMappingsAreNotRecorded) {
  const Why why(Hold("mixed", {{"HEAPSIFT_MAPPINGS", "0"}}));
  EXPECT_THAT(why.SitesUnder("OwnMapping"), IsEmpty());
  EXPECT_THAT(why.FactIds(), testing::Contains("mappings_unrecorded"));
  EXPECT_NEAR(why.Part("thread_stacks"), 32 * kMebibyte, kMebibyte);
}

TEST_F(HolderTest, ReadsMemoryThatChangesMeanwhile) {
  const pid_t pid = Hold("busy");
  for (int i = 0; i < 20; ++i) {
    const Why why(pid, {"--no-dwarf"});
    for (const nlohmann::json& part : why["memory"]) ASSERT_GE(part, 0);
    ASSERT_LT(why.Rss(), 512 * kMebibyte) << why.Summary();
  }
  EXPECT_TRUE(holder().Running());
}

TEST_F(HolderTest, NeitherStopsNorSignalsTheProcess) {
  Hold("mixed");
  Command traced = HeapsiftCommand({"why", pid(), "--no-dwarf"});
  traced.argv.insert(traced.argv.begin(),
                     {"strace", "-f", "-etrace=ptrace,kill,tgkill,openat"});
  const std::string calls = RunCommand(traced).err;
  EXPECT_THAT(calls, HasSubstr("/pagemap"));
  EXPECT_THAT(calls, Not(ContainsRegex("ptrace\\(|kill\\([^)]*SIG|smaps")));
}

}  // namespace
}  // namespace heapsift::test
