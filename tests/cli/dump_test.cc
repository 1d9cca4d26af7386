// `heapsift ps`, `dump` and `set` on healthy processes and ledgers.

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "tests/cli/ledger_commands.h"

namespace heapsift::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;

// Start-up code's small blocks are sometimes sampled too.
TEST_F(LedgerCommands, ListsALiveProcessAndThenItsRemains) {
  const std::string pid = Start({service_, "leak"});
  EXPECT_THAT(
      PsRows(ledger()),
      ElementsAre(ContainsRegex("^ *" + pid +
                                " +live +service +3[2-4].. MiB +16[0-2].. MiB "
                                "+[0-9.]+ .iB +512.0 KiB")));
  // A live one is found wherever its ledger is.
  EXPECT_THAT(Try({"ps", "--ledger-dir", scratch_.path()}).out,
              HasSubstr(ledger()));
  Kill();
  EXPECT_THAT(PsRows(ledger()),
              ElementsAre(ContainsRegex(
                  " dead +service +3[2-4].. MiB +16[0-2].. MiB +- ")));
  EXPECT_THAT(Try({"ps", "--ledger-dir", scratch_.path()}).out,
              Not(HasSubstr(ledger())));
}

TEST_F(LedgerCommands, DumpsAnIdleAStoppedAndADeadProcess) {
  const std::string pid = Start({service_, "leak"});
  for (const std::string& target : {pid, ledger()}) {
    const test::Profile idle = Dump(target);
    EXPECT_EQ(idle.Under("OldLeak").inuse_space, kOldLeakBytes);
    EXPECT_THAT(idle.Comment("heap estimate"), ContainsRegex("RSS: [0-9]+"));
  }
  process().Signal(SIGSTOP);
  ASSERT_EQ(waitpid(process().pid(), nullptr, WUNTRACED), process().pid());
  EXPECT_EQ(Dump(pid).Under("OldLeak").inuse_space, kOldLeakBytes);
  Kill();
  for (const std::string& target : {pid, ledger()}) {
    const test::Profile dead = Dump(target);
    EXPECT_EQ(dead.Under("OldLeak").inuse_space, kOldLeakBytes);
    EXPECT_NE(dead.Comment("ended"), "");
  }
  EXPECT_EQ(FindProfiles(scratch_.path(), "dump").size(), 5);
}

TEST_F(LedgerCommands, ACopyOfALiveLedgerIsNoKill) {
  Start({service_, "leak"});
  const std::string copy = scratch_.Path("heapsift.1.2.ledger");
  std::filesystem::copy_file(ledger(), copy);
  EXPECT_THAT(OutputOf(Heapsift({"why", copy})),
              AllOf(HasSubstr("still runs. This copy"), Not(HasSubstr("dead")),
                    Not(HasSubstr("kill"))));
  EXPECT_THAT(Try({"ps", "--ledger-dir", scratch_.path()}).out,
              ContainsRegex(" copy +service [^k]* - +/"));
  EXPECT_EQ(Dump(copy).Comment("ended"), "");
  EXPECT_THAT(Try({"ps", "--dead", "--ledger-dir", scratch_.path()}).out,
              Not(HasSubstr(copy)));
  ExpectFailure({"set", copy, "--sample-bytes", "1M"}, "which still runs");
  Kill();
  EXPECT_THAT(OutputOf(Heapsift({"why", copy})), HasSubstr("kill or crash"));
}

TEST_F(LedgerCommands, DumpsAProcessWhoseMainThreadHasExited) {
  const ScratchDirectory elsewhere;
  const std::string pid =
      Start({service_, "thread"}, {{"HEAPSIFT_LEDGER_DIR", elsewhere.path()}});
  EXPECT_EQ(Dump(pid).Under("OldLeak").inuse_space, kOldLeakBytes);
}

TEST_F(LedgerCommands, DumpsThePeak) {
  const std::string pid = Start({service_, "leak"});
  EXPECT_EQ(Dump(pid).Under("Spike").inuse_space, 0);
  EXPECT_EQ(Dump(pid, {"--peak"}).Under("Spike").inuse_space, 128 << 20);
  EXPECT_THAT(FindProfiles(scratch_.path(), "peak"),
              ElementsAre(MatchesRegex(".*/service\\." + pid +
                                       "\\.[0-9]+\\.0002\\.peak\\.pb\\.gz")));
}

TEST_F(LedgerCommands, CountsAgeBackFromNowOrFromTheLastSample) {
  const auto age = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
  };
  const std::string pid = Start({service_, "leak"});
  age();
  LeakMore();
  age();
  EXPECT_EQ(Dump(pid, {"--older-than", "500ms"}).Under("NewLeak").inuse_space,
            kNewLeakBytes);
  EXPECT_EQ(Dump(pid, {"--older-than", "1000h"}).Total().inuse_space, 0);
  Kill();
  const test::Profile old = Dump(pid, {"--older-than", "500ms"});
  EXPECT_EQ(old.Under("OldLeak").inuse_space, kOldLeakBytes);
  EXPECT_EQ(old.Under("NewLeak").inuse_space, 0);
  EXPECT_THAT(old.Comment("older than"), HasSubstr("500ms"));
}

TEST_F(LedgerCommands, WritesWhereItIsTold) {
  const std::string pid = Start({service_, "leak"});
  WriteFile(scratch_.Path("old"), "replace me");
  std::filesystem::create_symlink("old", scratch_.Path("link"));
  for (const char* output : {"link", "new/file.pb.gz", "directory/"}) {
    EXPECT_EQ(
        Dump(pid, {"--no-dwarf", "-o", output}).Under("OldLeak").inuse_space,
        kOldLeakBytes);
  }
  EXPECT_TRUE(std::filesystem::is_symlink(scratch_.Path("link")));
  WriteFile(scratch_.Path("piped"),
            OutputOf(Heapsift({"dump", pid, "-o", "-"})));
  EXPECT_EQ(ReadProfile(scratch_.Path("piped")).Under("OldLeak").inuse_space,
            kOldLeakBytes);
}

TEST_F(LedgerCommands, ShowsATerminalProgressButNoProfile) {
  const std::string pid = Start({service_, "leak"});
  EXPECT_EQ(Try({"dump", pid}).err, "");
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  ASSERT_EQ(unlockpt(terminal), 0);
  const int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY);
  Command piped = Heapsift({"dump", pid, "-o", "-"});
  piped.before_exec = [screen] { dup2(screen, STDOUT_FILENO); };
  EXPECT_THAT(RunCommand(piped).err, HasSubstr("to a terminal"));
  piped.before_exec = [screen] { dup2(screen, STDERR_FILENO); };
  EXPECT_TRUE(RunCommand(piped).ok());
  std::string shown;
  EXPECT_TRUE(WaitUntil([&] {
    for (char next = 0; read(terminal, &next, 1) == 1;) shown += next;
    return shown.ends_with("\r\x1b[K");
  }));
  EXPECT_THAT(shown, HasSubstr("naming frames"));
  close(screen);
  close(terminal);
}

TEST_F(LedgerCommands, ResumesAndPausesAProcessThatStartedPaused) {
  const std::string pid =
      Start({service_, "leak"}, {{"HEAPSIFT_SAMPLE_BYTES", "0"}});
  EXPECT_THAT(PsRows(ledger()), ElementsAre(HasSubstr("paused")));
  EXPECT_THAT(Try({"dump", pid}).err, HasSubstr("the profile is empty"));
  ASSERT_TRUE(Try({"set", pid, "--sample-bytes", "64k"}).ok());
  // The block during which a thread notices may go either way.
  LeakMore();
  LeakMore();
  EXPECT_THAT(PsRows(ledger()), ElementsAre(HasSubstr("64.0 KiB")));
  EXPECT_GE(Dump(pid).Under("NewLeak").inuse_space, kNewLeakBytes);
  ASSERT_TRUE(Try({"set", ledger(), "--sample-bytes", "0"}).ok());
  LeakMore();
  const Values paused = Dump(pid).Total();
  LeakMore();
  EXPECT_EQ(Dump(pid).Total(), paused);
  Kill();
  ExpectFailure({"set", pid, "--sample-bytes", "1"}, "has ended");
}

TEST_F(LedgerCommands, RunRecoversItsOwnDeadProcessesOnly) {
  Start({service_, "leak"});
  Kill();
  const Outcome run = Try(
      {"run", "--", "sh", "-c", "$0 quit; $0 quit; kill -KILL $$", subject_});
  EXPECT_EQ(run.exit_code, 128 + SIGKILL);
  EXPECT_THAT(run.err, ContainsRegex("recovered[^\n]*\n[^\n]*LeakBlock"));
  Words files = FindProfiles(scratch_.path(), "recovered");
  // The shell may have taken a sample too.
  std::erase_if(files, [&](const std::string& file) {
    return file.starts_with(scratch_.Path("sh."));
  });
  ASSERT_EQ(files.size(), 2);
  EXPECT_EQ(ReadProfile(files[0]).Under("LeakBlock").inuse_space, 64 << 20);
  EXPECT_THAT(FindLedgers(ledgers_.path()), ElementsAre(ledger()));
}

TEST_F(LedgerCommands, RunRecoversAKilledCommandAndLeavesALiveChildAlone) {
  StartUnprofiled(Heapsift({"run", "--", service_, "leak"}));
  const std::string pid =
      std::to_string(std::stoi(PsRows(ledgers_.path()).at(0)));
  process().Signal(SIGTERM);
  EXPECT_THAT(process().Wait().err, HasSubstr("OldLeak"));
  EXPECT_EQ(FindProfiles(scratch_.path(), "recovered", std::stoi(pid)).size(),
            1);
  EXPECT_THAT(FindLedgers(ledgers_.path()), IsEmpty());

  StartUnprofiled(
      Heapsift({"run", "--", "sh", "-c", "$0 leak & wait", service_}));
  process().Signal(SIGTERM);
  process().Wait();
  EXPECT_THAT(PsRows(ledgers_.path()), ElementsAre(HasSubstr("live")));
}

TEST_F(LedgerCommands, RunKeepsALedgerThatItCannotRecover) {
  const Outcome run =
      Try({"run", "-o", "/dev/null/out", "--", subject_, "quit"});
  EXPECT_EQ(run.exit_code, 3);
  EXPECT_THAT(run.err,
              HasSubstr("heapsift dump " + FindLedgers(ledgers_.path()).at(0)));
}

TEST_F(LedgerCommands, RunCopesWithTheFilesOfACrash) {
  const std::string script =
      "$0 leak; for f in command.*.exit.pb.gz; do stem=${f%.*.exit.pb.gz}; "
      "mv $f $stem.0008.oom.pb.gz; echo report > $stem.0009.error.txt; done; "
      "kill -KILL $$";
  const Outcome run = Try({"run", "--", "sh", "-c", script, subject_});
  EXPECT_EQ(run.exit_code, 128 + SIGKILL);
  EXPECT_THAT(run.err, HasSubstr(".0008.oom.pb.gz"));
  EXPECT_THAT(run.err, Not(HasSubstr("cannot read")));
}

TEST_F(LedgerCommands, RunPassesItsGuardAndFailureFlags) {
  EXPECT_THAT(Lines(Profile({"--guard-every", "1000", "--guard-side", "end",
                             "--report-failures", "--fail-at", "1000000",
                             "--heap-limit", "1G", "--", "env"})
                        .out),
              testing::IsSupersetOf<std::string>(
                  {"HEAPSIFT_GUARD_EVERY=1000", "HEAPSIFT_GUARD_SIDE=end",
                   "HEAPSIFT_REPORT_FAILURES=1", "HEAPSIFT_FAIL_AT=1000000",
                   "HEAPSIFT_HEAP_LIMIT=1G"}));
  ExpectFailure({"run", "--guard-side", "middle", "--", "true"},
                "'middle' for --guard-side", 2);
}

TEST_F(LedgerCommands, RunPassesItsLedgerFlagsAndStartsANewFamily) {
  EXPECT_THAT(
      Lines(Profile({"--keep", "3", "--ledger-dir", "here", "--", "env"}).out),
      testing::IsSupersetOf<std::string>(
          {"HEAPSIFT_KEEP=3", "HEAPSIFT_LEDGER_DIR=" + scratch_.Path("here")}));
  EXPECT_THAT(Profile({"--children", "0", "--", subject_, "leak"},
                      {{"HEAPSIFT_ROOT_PID", "1"}})
                  .err,
              HasSubstr("LeakBlock"));
  EXPECT_THAT(
      Profile({"--children", "0", "--", "sh", "-c", "$0 leak; :", subject_})
          .err,
      Not(HasSubstr("LeakBlock")));
}

}  // namespace
}  // namespace heapsift::test
