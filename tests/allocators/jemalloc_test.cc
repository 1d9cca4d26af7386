// Programs that call jemalloc's mallocx family, under each library.

#include <string>

#include "tests/allocators/subjects.h"
#include "tests/harness/redis_server.h"
#include "tests/memory_errors/failure_reports.h"

namespace heapsift::test {
namespace {

constexpr char kAdvice[] = "libheapsift_jemalloc.so";
constexpr const char* kImporters[] = {"imports_mallocx", "imports_rallocx",
                                      "imports_xallocx", "imports_dallocx",
                                      "imports_sdallocx"};

class MallocxTest : public testing::TestWithParam<std::string> {};

TEST_P(MallocxTest, IsCountedExactly) {
  const ProfiledRun run =
      RunSubject("mallocx_caller",
                 RecordEverything(Preload(JemallocShimPath())), GetParam());
  const Messages messages = SortMessages(run.outcome());
  EXPECT_THAT(messages.others, testing::IsEmpty());
  EXPECT_EQ(messages.failure_reports > 0, GetParam() == "failures");
  ExpectPrintedTotals(run);
}

TEST_P(MallocxTest, WorksAtTheDefaultInterval) {
  const ProfiledRun run =
      RunSubject("mallocx_caller", Preload(JemallocShimPath()), GetParam());
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(SortMessages(run.outcome()).others, testing::IsEmpty());
  const Profile profile = run.ExitProfile();
  EXPECT_EQ(profile.period, 512 << 10);
  EXPECT_EQ(profile.AtLeaf("LeakBlock"), kLeakedBlock);
  // The scenario's own blocks are sampled by chance, but a site that kept
  // nothing must show nothing.
  for (const auto& [site, truth] : PrintedTotals(run)) {
    if (truth.inuse_space != 0) continue;
    EXPECT_EQ(profile.Under(site).inuse_space, 0) << site;
  }
}

TEST_P(MallocxTest, IsEmulatedWithOneMessageWithoutJemalloc) {
  if (GetParam() == "xallocx") GTEST_SKIP() << "only jemalloc resizes in place";
  const ProfiledRun run =
      RunSubject("mallocx_caller_without_jemalloc",
                 RecordEverything(Preload(JemallocShimPath())), GetParam());
  const Messages messages = SortMessages(run.outcome());
  EXPECT_THAT(messages.others, testing::ElementsAre(testing::StartsWith(
                                   "heapsift: jemalloc is not loaded")));
  EXPECT_EQ(messages.failure_reports > 0, GetParam() == "failures");
  ExpectPrintedTotals(run);
}

// On tcmalloc, jemalloc would be handed blocks that are not its own.
TEST_P(MallocxTest, StillWorksUnderTheOtherLibraries) {
  for (const std::string& library : {ShimPath(), ReplacementPath()}) {
    SCOPED_TRACE(library);
    ExpectOneMessage(RunSubject("mallocx_caller",
                                RecordEverything(Preload(library)), GetParam()),
                     kAdvice);
  }
}

INSTANTIATE_TEST_SUITE_P(Scenarios, MallocxTest,
                         testing::Values("entry_points", "flags", "rallocx",
                                         "failures", "xallocx"),
                         [](const auto& info) { return info.param; });

TEST(MallocxImportTest, TheShimPointsToTheJemallocLibrary) {
  for (const char* program : kImporters) {
    SCOPED_TRACE(program);
    ExpectOneMessage(RunSubject(program, {}), kAdvice);
  }
}

TEST(MallocxImportTest, TheReplacementStaysOnJemalloc) {
  for (const char* program : kImporters) {
    SCOPED_TRACE(program);
    Environment environment = Preload(ReplacementPath());
    const ProfiledRun run = RunSubject(program, environment);
    ExpectOneMessage(run, "jemalloc");
    EXPECT_EQ(run.ExitProfile().AtLeaf("LeakBlock"), kLeakedBlock);
    environment["HEAPSIFT_VERBOSE"] = "1";
    EXPECT_THAT(RunSubject(program, environment).outcome().err,
                testing::ContainsRegex("allocator [^,]*/libjemalloc"));
  }
}

TEST(MallocxImportTest, AskingForSizesAloneGetsNoMessage) {
  EXPECT_EQ(RunSubject("imports_nallocx", {}).outcome().err, "");
  const ScratchDirectory directory;
  for (const std::string& library : {RedisShimPath(), JemallocShimPath()}) {
    const Outcome redis =
        RedisServer(Profiled({.argv = {}, .environment = Preload(library)},
                             directory.path()))
            .Stop();
    EXPECT_TRUE(redis.ok() && redis.err.empty()) << redis;
  }
}

}  // namespace
}  // namespace heapsift::test
