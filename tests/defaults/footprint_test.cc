// What the default path asks of the kernel, and what a wrapped call costs.

#include <climits>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/defaults/defaults_test.h"
#include "tests/defaults/jail.h"

namespace heapsift::test {
namespace {

class FootprintTest : public DefaultsTest {
 protected:
  Command Jailed(const Words& program) const {
    return InJail(Plain(program), library());
  }
};

TEST_F(FootprintTest, ALaunchersFilterNeedAllowOnlyWhatALedgerNeeds) {
  for (const char* ending : {"exit", "_exit", "kill", "fail", "workers",
                             "thread", "thread_exit", "raise"}) {
    SCOPED_TRACE(ending);
    const Outcome outcome = RunCommand(Jailed(Holdout({ending}).argv));
    ASSERT_NE(outcome.signal, SIGSYS);
    EXPECT_EQ(Ask(std::to_string(outcome.pid)).Under("Hold"), 20 * kMebibyte);
  }
}

TEST_F(FootprintTest, AJailedPythonGrowsItsLedger) {
  const Why why = AskAfter(Jailed({kPython, "-c",
                                   "import os\nkept = [bytes(1 << 20) for i in "
                                   "range(2000)]\nos._exit(0)"}));
  EXPECT_NEAR(why["malloc_requested"], 2000 * kMebibyte, 100 * kMebibyte);
  EXPECT_THAT(NotesOf(why), Not(ContainsRegex("coarser|is full")));
}

TEST_F(FootprintTest, JailedProcessesCleanUpAfterEachOther) {
  const Command killed = Jailed(Holdout({"kill"}).argv);
  for (int i = 0; i < 40; ++i) ASSERT_EQ(RunCommand(killed).signal, SIGKILL);
  EXPECT_THAT(FindLedgers(kShm), SizeIs(25));
}

// A container that restarts gets the same pid, and often the same namespace.
TEST_F(FootprintTest, AJailedCrashLoopLeavesNoMore) {
  Command run = Jailed(Holdout({"_exit"}).argv);
  run.argv.insert(run.argv.begin(), {"unshare", "-pf", "--mount-proc"});
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(RunCommand(run).ok());
  EXPECT_THAT(FindLedgers(kShm), SizeIs(25));
}

TEST_F(FootprintTest, AJailedLedgerLeavesTheHostItsLastMebibytes) {
  WriteFile(std::string(kShm) + "/the hosts own", std::string(61 << 20, 'x'));
  const Why why = AskAfter(Jailed({kPython, "-c",
                                   "import os\nkept = [bytes(1 << 20) for i in "
                                   "range(40000)]\nos._exit(0)"}));
  EXPECT_NEAR(why["malloc_requested"], 40000 * kMebibyte, 8000 * kMebibyte);
  EXPECT_GT(std::filesystem::space(kShm).available, 2.5 * kMebibyte);
}

TEST_F(FootprintTest, NoCallCostsMoreAsMappingsMultiply) {
#ifndef __x86_64__
  GTEST_SKIP() << "elsewhere, an atomic operation may never pass a single step";
#endif
  for (const char* kind : {"flip", "reserve", "reset", "hole"}) {
    const auto steps = [&](const char* mappings) {
      Command command =
          Preloaded({Runfile("tests/defaults/mapper"), kind, mappings});
      // Or a look at the kernel's figures could fall among the steps.
      command.environment["HEAPSIFT_LEDGER_DIR"] = "off";
      return std::stoi(OutputOf(command));
    };
    // A search of them all takes thirty times as many.
    const int most = 4 * steps("1000");
    // Addresses are random, and in one run of eight their hashes collide.
    int taken = INT_MAX;
    for (int run = 0; run < 8 && taken >= most; ++run) taken = steps("30000");
    EXPECT_LT(taken, most) << kind;
  }
}

TEST_F(FootprintTest, TheReplacementSetsErrnoWhenCallocOverflows) {
  constexpr char kScript[] = R"(
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
half = ctypes.c_size_t(2**63)
for call in lambda: libc.calloc(half, 4), lambda: libc.pvalloc(ctypes.c_size_t(-1)):
    ctypes.set_errno(0)
    print(call(), errno.errorcode.get(ctypes.get_errno()))
)";
  EXPECT_EQ(
      OutputOf(Preloaded({kPython, "-c", kScript}, Preload(ReplacementPath()))),
      "0 ENOMEM\n0 ENOMEM\n");
}

}  // namespace
}  // namespace heapsift::test
