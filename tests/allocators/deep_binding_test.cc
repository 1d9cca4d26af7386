// A plugin that is loaded with RTLD_DEEPBIND shares its host's heap and
// profile.

#include <string>

#include "tests/allocators/subjects.h"

namespace heapsift::test {
namespace {

class DeepBindingTest : public testing::TestWithParam<std::string> {
 protected:
  static ProfiledRun RunHost(Environment environment) {
    environment.merge(Preload(Runfile("malloc_hooks/" + GetParam() + ".so")));
    return RunSubject("deep_host", environment, Subject("deep_plugin.so"));
  }
};

TEST_P(DeepBindingTest, ShowsRealLeaksAndNoFalseOnes) {
  const Profile profile = RunHost(RecordEverything()).ExitProfile();
  EXPECT_EQ(profile.Under("CopyAndRelease"), (Values{100, 500, 0, 0}));
  EXPECT_EQ(profile.Under("MakeInHost"), (Values{1, 100, 0, 0}));
  EXPECT_EQ(profile.Under("GrowInPlugin"), (Values{1, 100'000, 0, 0}));
  EXPECT_EQ(profile.Under("KeepInPlugin"), (Values{4, 1234, 4, 1234}));
}

TEST_P(DeepBindingTest, CanFreeGuardedBlocks) {
  const ProfiledRun run = RunHost({{"HEAPSIFT_GUARD_EVERY", "1"}});
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
}

TEST_P(DeepBindingTest, LeavesLibcsTablesReadOnly) {
  EXPECT_THAT(RunHost({}).outcome().out,
              testing::ContainsRegex("r--p 00000000 [^\n]*/libc\\.so"));
}

INSTANTIATE_TEST_SUITE_P(Libraries, DeepBindingTest,
                         testing::Values("libheapsift", "libheapsift_tcmalloc"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test
