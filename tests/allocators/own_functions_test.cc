// One shim sees each allocator's own functions, and leaves its neighbours in
// LD_PRELOAD their calls.

#include <string>
#include <vector>

#include "tests/allocators/subjects.h"

namespace heapsift::test {
namespace {

struct Caller {
  std::string program;
  std::string allocator;
};

void PrintTo(const Caller& caller, std::ostream* stream) {
  *stream << caller.program;
}

class OwnFunctionsTest : public testing::TestWithParam<Caller> {
 protected:
  static Environment OverAllocator() {
    return RecordEverything(Preload(ShimPath(), GetParam().allocator));
  }
  static void ExpectExact(std::vector<std::string> argv,
                          const Environment& environment) {
    argv.emplace_back("entry_points");
    const ProfiledRun run({.argv = argv, .environment = environment});
    EXPECT_EQ(run.outcome().err, "");
    ExpectPrintedTotals(run);
  }
};

TEST_P(OwnFunctionsTest, AreExactFromTheExecutable) {
  Environment environment = RecordEverything();
  ExpectExact({Subject(GetParam().program)}, environment);
  environment["LD_BIND_NOW"] = "1";
  ExpectExact({Subject(GetParam().program)}, environment);
}

TEST_P(OwnFunctionsTest, AreExactFromALatePlugin) {
  for (const char* mode : {"now", "lazy", "deep"}) {
    SCOPED_TRACE(mode);
    ExpectExact(
        {Subject("plugin_runner"), mode, Subject(GetParam().program + ".so")},
        OverAllocator());
  }
}

TEST_P(OwnFunctionsTest, TakeGuardedBlocks) {
  Environment environment = RecordEverything();
  environment["HEAPSIFT_GUARD_EVERY"] = "1";
  ExpectExact({Subject(GetParam().program)}, environment);
}

TEST_P(OwnFunctionsTest, AreFoundByNameOnlyWhereTheyWouldBe) {
  const Command prober = {.argv = {Subject("name_prober")}};
  EXPECT_EQ(ProfiledRun(prober).outcome().out, OutputOf(prober));

  const ProfiledRun run = RunSubject("name_prober", OverAllocator());
  EXPECT_EQ(run.outcome().out,
            OutputOf({.argv = prober.argv,
                      .environment = Preload(GetParam().allocator)}));
  const Values made = run.ExitProfile().Under("MakeBlock");
  EXPECT_GT(made.alloc_objects, 0);
  EXPECT_EQ(made.inuse_objects, 0);
}

TEST_P(OwnFunctionsTest, LeaveEveryPageItsProtection) {
  const auto protections = [](const Environment& environment) {
    std::vector<std::string> kept;
    const ProfiledRun run(
        {.argv = {"cat", "/proc/self/maps"}, .environment = environment});
    for (const std::string& line : Lines(run.outcome().out)) {
      if (line.find("malloc") == std::string::npos ||
          line.find("heapsift") != std::string::npos) {
        continue;
      }
      kept.push_back(line.substr(line.find(' '), sizeof " r--p 00000000"));
    }
    return kept;
  };
  const auto expected = protections(Preload(GetParam().allocator));
  ASSERT_THAT(expected, testing::Not(testing::IsEmpty()));
  EXPECT_EQ(protections(OverAllocator()), expected);
}

TEST_P(OwnFunctionsTest, AWrapperInFrontOfTheAllocatorGetsItsCalls) {
  for (const std::string& allocator : {std::string(), GetParam().allocator}) {
    const ProfiledRun run(
        {.argv = {"/usr/bin/python3", "-c", "bytearray(300000)"},
         .environment = RecordEverything(
             Preload(ShimPath(), Subject("libwiper.so") + ":" + allocator))});
    EXPECT_EQ(run.outcome().out, "wiped\n") << run.outcome();
    EXPECT_LT(run.ExitProfile().Under("<module>").inuse_space, 300'000);
  }
}

TEST(OwnFunctionsWrapperTest, IsNotTakenForTheAllocator) {
  const Profile profile =
      RunSubject("mallocx_caller",
                 RecordEverything(Preload(ShimPath(), Subject("libwiper.so"))),
                 "entry_points")
          .ExitProfile();
  EXPECT_EQ(profile.Under("ViaDallocx").inuse_objects, 6);
  EXPECT_EQ(profile.Under("ViaMadeByMalloc").inuse_objects, 6);
}

TEST(OwnFunctionsStartTest, MayComeWhileTheProgramIsBeingRelocated) {
  const ProfiledRun run = RunSubject("early_resolver", {});
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
}

INSTANTIATE_TEST_SUITE_P(Allocators, OwnFunctionsTest,
                         testing::Values(Caller{"mallocx_caller", kJemalloc},
                                         Caller{"tc_caller", kTcmalloc},
                                         Caller{"mi_caller", kMimalloc}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace heapsift::test
