// Each allocation function has the edge behaviour and the errno of the
// allocator underneath, whether or not the call is sampled.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

struct Pairing {
  std::string name;
  std::string (*library)();
  std::string allocator;
};

void PrintTo(const Pairing& pairing, std::ostream* stream) {
  *stream << pairing.name;
}

class EdgesTest : public testing::TestWithParam<Pairing> {
 protected:
  static void ExpectSame(const std::string& scenario,
                         const std::string& variable,
                         const std::string& value) {
    SCOPED_TRACE(variable + "=" + value);
    Command command = {.argv = {Runfile("tests/conformance/edges"), scenario},
                       .environment = Preload(GetParam().allocator)};
    const std::vector<std::string> expected = Lines(OutputOf(command));
    command.environment = Preload(GetParam().library(), GetParam().allocator);
    command.environment[variable] = value;
    const Outcome outcome = ProfiledRun(command).outcome();
    ASSERT_TRUE(outcome.ok()) << outcome;
    const std::vector<std::string> lines = Lines(outcome.out);
    ASSERT_EQ(lines.size(), expected.size());
    for (size_t i = 0; i < lines.size(); ++i) {
      // tcmalloc lets these overflow, where POSIX and glibc say ENOMEM.
      const bool is_corrected =
          GetParam().name == "replacement" &&
          (lines[i].find("calloc(") != std::string::npos ||
           lines[i].find("pvalloc(") != std::string::npos) &&
          lines[i].ends_with(": null, errno 12, 0 usable");
      if (!is_corrected) {
        ASSERT_EQ(lines[i], expected[i]);
      }
    }
    EXPECT_EQ(outcome.err, "");
  }
};

TEST_P(EdgesTest, AreTheAllocatorsOwn) {
  // In glibc, an aligned block's size depends on where the heap happens to be.
  const bool sizes_vary =
      GetParam().allocator.empty() || GetParam().allocator == kMallocDebug;
  for (const char* interval : {"512K", "1", "0"}) {
    ExpectSame(sizes_vary ? "results" : "results_and_sizes",
               "HEAPSIFT_SAMPLE_BYTES", interval);
  }
}

// A guarded block has exactly the size that was asked for.
TEST_P(EdgesTest, AreTheAllocatorsOwnUnderGuardsButForSizes) {
  ExpectSame("results", "HEAPSIFT_GUARD_EVERY", "1");
}

INSTANTIATE_TEST_SUITE_P(
    Allocators, EdgesTest,
    testing::Values(Pairing{"glibc", ShimPath, ""},
                    Pairing{"glibc_debug", ShimPath, kMallocDebug},
                    Pairing{"jemalloc", ShimPath, kJemalloc},
                    Pairing{"mimalloc", ShimPath, kMimalloc},
                    Pairing{"tcmalloc", ShimPath, kTcmalloc},
                    Pairing{"replacement", ReplacementPath, kTcmalloc}),
    testing::PrintToStringParamName());

TEST(InvalidAlignmentTest, IsNotReportedAsALackOfMemory) {
  Environment environment = Preload(ShimPath(), kJemalloc);
  environment["HEAPSIFT_REPORT_FAILURES"] = "1";
  const ProfiledRun run(
      {.argv = {Runfile("tests/conformance/edges"), "invalid_alignments"},
       .environment = environment});
  EXPECT_THAT(Lines(run.outcome().out),
              testing::AllOf(testing::SizeIs(2),
                             testing::Each(testing::HasSubstr("null"))));
  EXPECT_EQ(run.outcome().err, "");
}

}  // namespace
}  // namespace heapsift::test
