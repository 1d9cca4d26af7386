// Choosing a method, and the fault guard around libunwind and libgcc.

#include <sys/resource.h>

#include <map>

#include "tests/harness/emulator.h"
#include "tests/unwinders/unwinder_test.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

auto IsOneFallbackMessage(const std::string& method, const std::string& cause) {
  return ElementsAre(AllOf(StartsWith("heapsift:"), HasSubstr(method),
                           HasSubstr(cause), HasSubstr("using cfi")));
}

// libunwind 1.6 stops at a frame that signs its return address.
bool IsTooOld(const std::string& method) {
  if (method != "libunwind" || !SubjectsAreAarch64()) return false;
  const ProfiledRun run(Sampled(method, {Built("frames"), "realigned"}));
  if (run.outcome().err.empty()) return false;
  EXPECT_THAT(Lines(run.outcome().err),
              IsOneFallbackMessage(method, "could not walk"));
  ExpectStacks(run.ExitProfile(), {"Leaf", "Realigned", "main"});
  return true;
}

class LibraryMethodTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (IsTooOld(GetParam())) GTEST_SKIP() << "needs a newer libunwind";
  }

  static Command Host(const std::string& scenario,
                      const std::string& handler = "default") {
    Command command = Sampled(GetParam(), {Built("faulting_host"), scenario});
    command.environment["FAULT_HANDLER"] = handler;
    command.before_exec = [] {
      const rlimit no_core = {0, 0};
      setrlimit(RLIMIT_CORE, &no_core);
    };
    return command;
  }

  static void ExpectSwitchToCfi(const Command& command, const char* root) {
    const ProfiledRun run(command);
    EXPECT_EQ(run.outcome().out, "") << "the host's handler ran";
    EXPECT_THAT(Lines(run.outcome().err),
                IsOneFallbackMessage(GetParam(), "faulted"));
    const Profile profile = run.ExitProfile();
    EXPECT_EQ(profile.Comment("method"), "cfi");
    EXPECT_EQ(profile.Under(kUnwindFailed).alloc_objects, 3);
    ExpectStacks(profile, {"Afterwards", root});
  }
};

TEST_P(LibraryMethodTest, SurvivesMisleadingFrames) {
  for (const char* frame :
       {"BaitInFrameRegister", "BaitAsFrameAddress", "BaitAsReturnAddress"}) {
    SCOPED_TRACE(frame);
    const ProfiledRun run(Sampled(GetParam(), {Built("frames"), frame}));
    EXPECT_LE(Lines(run.outcome().err).size(), 1);
    // A fault costs the stack of one sample.
    EXPECT_GE(run.ExitProfile().AtLeaf(frame).alloc_objects, 19);
  }
}

TEST_P(LibraryMethodTest, WalksThroughLibstdcxxAndSignalFrames) {
  ExpectStacks(
      QuietProfile(Sampled(GetParam(), {Built("frames"), "libstdcxx"})),
      {"CallsLibstdcxx", "main"});
  ExpectStacks(
      QuietProfile(Sampled(GetParam(), {Built("frames"), "signal_stack"})),
      {"Leaf", "Handler", "Interrupted", "main"});
}

TEST_P(LibraryMethodTest, SwitchesToCfiAfterAFault) {
  for (const char* scenario : {"unwinder_segv", "unwinder_bus"}) {
    for (const char* handler : {"default", "exit"}) {
      SCOPED_TRACE(testing::Message() << scenario << " with " << handler);
      ExpectSwitchToCfi(Host(scenario, handler), "main");
    }
  }
}

TEST_P(LibraryMethodTest, GuardsAThreadThatBlocksSignals) {
  ExpectSwitchToCfi(Host("unwinder_blocked"), "ThreadEntry");
}

TEST_P(LibraryMethodTest, LeavesTheHostsFaultsUnchanged) {
  for (const char* scenario : {"host_segv", "host_bus", "host_raise",
                               "host_overflow", "host_after_unwinder"}) {
    for (const std::string handler :
         {"default", "repair", "exit", "once", "ignore"}) {
      SCOPED_TRACE(testing::Message() << scenario << " with " << handler);
      const Outcome alone = RunCommand(Host(scenario, handler));
      ASSERT_TRUE(alone.signal != 0 || alone.out.starts_with("handled") ||
                  handler == "ignore")
          << alone;
      const ProfiledRun run(Host(scenario, handler));
      EXPECT_EQ(run.outcome().signal, alone.signal);
      EXPECT_EQ(run.outcome().exit_code, alone.exit_code);
      EXPECT_EQ(run.outcome().out, alone.out);
    }
  }
}

TEST_P(LibraryMethodTest, LeavesExceptionsToLibgcc) {
  const ProfiledRun run(Host("throw"));
  EXPECT_THAT(Lines(run.outcome().out),
              ElementsAre(HasSubstr("libgcc_s.so"),
                          GetParam() == "libunwind" ? "libunwind is loaded"
                                                    : "libunwind is absent"));
  const Profile profile = run.ExitProfile();
  EXPECT_EQ(profile.Comment("method"), GetParam());
  ExpectStacks(profile, {"Afterwards", "Throw", "main"});
}

TEST_P(LibraryMethodTest, FallsBackWhenItsLibraryDoesNotLoad) {
  const ScratchDirectory libraries;
  WriteFile(libraries.Path("libunwind.so.8"), "");
  WriteFile(libraries.Path("libgcc_s.so.1"), "");
  // A C program, which needs neither.
  Command command = Sampled(GetParam(), {"ls"});
  command.environment["LD_LIBRARY_PATH"] = libraries.path();
  const ProfiledRun run(command);
  EXPECT_THAT(Lines(run.outcome().err),
              IsOneFallbackMessage(GetParam(), "unavailable"));
  const Profile profile = run.ExitProfile();
  EXPECT_EQ(profile.Comment("method"), "cfi");
  EXPECT_EQ(profile.Comment("complete stacks"), "100.0%");
}

INSTANTIATE_TEST_SUITE_P(Unwinders, LibraryMethodTest,
                         testing::Values("libunwind", "libgcc"),
                         [](const auto& info) { return info.param; });

TEST(MethodNameTest, AcceptsEveryNameOfGperftools) {
  const std::map<std::string, std::string> methods = {
      {"generic_fp", "fp"},  {"generic_fp_unsafe", "fp"},
      {"x86", "fp"},         {"libunwind", "libunwind"},
      {"libgcc", "libgcc"},  {"generic", "libgcc"},
      {"instrument", "cfi"}, {"null", "none"}};
  for (const auto& [name, method] : methods) {
    SCOPED_TRACE(name);
    if (IsTooOld(method)) continue;
    const Profile profile = QuietProfile(
        {.argv = {Built("frames_with_frame_pointers"), "realigned"},
         .environment =
             RecordEverything({{"TCMALLOC_STACKTRACE_METHOD", name}})});
    EXPECT_EQ(profile.Comment("method"), method);
    ExpectStacks(profile, method == "none"
                              ? Names{"[no stack]"}
                              : Names{"Leaf", "Realigned", "main"});
  }
}

TEST(MethodNameTest, CompilerFlagsDoNotChangeTheDefault) {
  const auto default_of = [](const std::string& library) {
    return QuietProfile(
               {.argv = {Built("frames"), "realigned"},
                .environment = RecordEverything({{"LD_PRELOAD", library}})})
        .Comment("method");
  };
  EXPECT_EQ(default_of(Runfile("malloc_hooks/libheapsift_frame_pointers.so")),
            default_of(ShimPath()));
}

}  // namespace
}  // namespace heapsift::test
