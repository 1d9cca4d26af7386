// Programs that call jemalloc's mallocx family, under each library.

#include <string>

#include "tests/allocators/subjects.h"

namespace heapsift::test {
namespace {

constexpr const char* kImporters[] = {"imports_mallocx", "imports_rallocx",
                                      "imports_xallocx", "imports_dallocx",
                                      "imports_sdallocx"};

class MallocxTest : public testing::TestWithParam<std::string> {};

TEST_P(MallocxTest, IsCountedExactly) {
  const ProfiledRun run = RunSubject(
      "mallocx_caller", RecordEverything(Preload(ShimPath())), GetParam());
  EXPECT_EQ(run.outcome().err, "");
  EXPECT_EQ(run.ExitProfile().Comment("failed allocations").empty(),
            GetParam() != "failures");
  ExpectPrintedTotals(run);
}

TEST_P(MallocxTest, WorksAtTheDefaultInterval) {
  const ProfiledRun run =
      RunSubject("mallocx_caller", Preload(ShimPath()), GetParam());
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(run.outcome().err, "");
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

// On tcmalloc, jemalloc would be handed blocks that are not its own.
TEST_P(MallocxTest, IsCountedExactlyByTheReplacementToo) {
  const ProfiledRun run =
      RunSubject("mallocx_caller", RecordEverything(Preload(ReplacementPath())),
                 GetParam());
  ExpectOneMessage(run, "stays on jemalloc");
  ExpectPrintedTotals(run);
}

INSTANTIATE_TEST_SUITE_P(Scenarios, MallocxTest,
                         testing::Values("entry_points", "flags", "rallocx",
                                         "failures", "xallocx"),
                         [](const auto& info) { return info.param; });

TEST(MallocxImportTest, TheJemallocLibraryIsTheShimByAnotherName) {
  const ProfiledRun run =
      RunSubject("mallocx_caller",
                 RecordEverything(
                     Preload(Runfile("malloc_hooks/libheapsift_jemalloc.so"))),
                 "entry_points");
  EXPECT_EQ(run.outcome().err, "");
  ExpectPrintedTotals(run);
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
  EXPECT_EQ(
      RunSubject("imports_nallocx", Preload(ReplacementPath())).outcome().err,
      "");
}

}  // namespace
}  // namespace heapsift::test
