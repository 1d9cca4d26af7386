// glibc's malloc debugging works behind the shim, and so does the profile.

#include <csignal>
#include <string>

#include "tests/allocators/subjects.h"

namespace heapsift::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

Environment BehindShim(Environment environment) {
  environment.merge(Preload(ShimPath(), kMallocDebug));
  return environment;
}

TEST(MallocDebugTest, CatchesAnOverflow) {
  for (const char* interval : {"512K", "1"}) {
    Environment environment = BehindShim({{"HEAPSIFT_SAMPLE_BYTES", interval}});
    const Outcome checked =
        RunSubject("debugged", environment, "mcheck").outcome();
    EXPECT_EQ(checked.signal, SIGABRT) << checked;
    EXPECT_THAT(checked.err, HasSubstr("clobbered past end"));

    environment["MALLOC_CHECK_"] = "3";
    const Outcome outcome =
        RunSubject("debugged", environment, "overflow").outcome();
    EXPECT_EQ(outcome.signal, SIGABRT) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("free(): invalid pointer"));
  }
}

TEST(MallocDebugTest, MtraceNamesTheCallerOfAnUnsampledCall) {
  const ProfiledRun run = RunSubject(
      "debugged",
      BehindShim({{"MALLOC_TRACE", "trace"}, {"HEAPSIFT_SAMPLE_BYTES", "0"}}),
      "trace");
  const std::string trace = ReadFile(run.directory() + "/trace");
  for (const std::string size : {"0x111", "0x222", "0x333", "0x440", "0x555"}) {
    EXPECT_THAT(trace, ContainsRegex("/debugged:[^\n]* " + size + "\n"));
  }
}

// Without MALLOC_CHECK_, each call comes back through the __libc_* names.
TEST(MallocDebugTest, EachBlockIsCountedOnce) {
  for (const char* check : {"0", "3"}) {
    const Environment environment = BehindShim({{"MALLOC_CHECK_", check}});
    constexpr int64_t kKept = 0x111 + 0x222 + 0x333 + 0x440;
    EXPECT_EQ(RunSubject("debugged", RecordEverything(environment), "trace")
                  .ExitProfile()
                  .Under("KeepSomeBlocks"),
              (Values{6, kKept + 1 + 0x555, 4, kKept}));
    // About 190 samples, so this is six standard errors.
    EXPECT_NEAR(RunSubject("debugged", environment, "many")
                    .ExitProfile()
                    .Under("KeepManyBlocks")
                    .alloc_space,
                100e6, 44e6);
  }
}

}  // namespace
}  // namespace heapsift::test
