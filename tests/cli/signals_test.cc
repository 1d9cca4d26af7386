// A command under `heapsift run` gets the signals that it would get alone.

#include <pty.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/cli/heapsift_run.h"

namespace heapsift::test {
namespace {

bool Prints(const Process& process, const std::string& line) {
  return WaitUntil([&] { return process.out().ends_with(line + "\n"); });
}

// Pending signals are taken lowest first, so SIGTERM cannot overtake a stray
// copy of an earlier one.
std::string Finish(const Process& process) {
  process.Signal(SIGTERM);
  const Outcome outcome = process.Wait();
  EXPECT_TRUE(outcome.ok()) << outcome;
  return outcome.out;
}

TEST_F(HeapsiftRun, ForwardsSignals) {
  const Process process(RunCommandLine({"--", subject_, "signals"}));
  ASSERT_TRUE(Prints(process, "ready"));
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGRTMIN + 3}) {
    process.Signal(signal);
    ASSERT_TRUE(Prints(process, std::to_string(signal)));
  }
  EXPECT_THAT(Finish(process), testing::EndsWith("\n15\n"));
}

TEST_F(HeapsiftRun, DoesNotEchoTheCommandsOwnSignal) {
  const Process process(RunCommandLine({"--", subject_, "signal_parent"}));
  ASSERT_TRUE(Prints(process, "ready"));
  EXPECT_EQ(Finish(process), "ready\n15\n");
}

TEST_F(HeapsiftRun, DoesNotDoubleControlCButPassesOnAHangup) {
  int keyboard = -1;
  int terminal = -1;
  ASSERT_EQ(openpty(&keyboard, &terminal, nullptr, nullptr, nullptr), 0);
  Command command = RunCommandLine({"--", subject_, "signals"});
  command.before_exec = [=] {
    close(keyboard);
    // A group leader cannot start a session.
    while (getsid(0) != getpid() && setsid() < 0) {
      setpgid(0, getpgid(getppid()));
    }
    if (ioctl(terminal, TIOCSCTTY, 0) != 0) _exit(99);
  };
  const Process process(command);
  close(terminal);
  ASSERT_TRUE(Prints(process, "ready"));

  // Held back, or a second copy could merge with the first while it is pending.
  process.Signal(SIGSTOP);
  ASSERT_EQ(waitpid(process.pid(), nullptr, WUNTRACED), process.pid());
  ASSERT_EQ(write(keyboard, "\x03", 1), 1);
  ASSERT_TRUE(Prints(process, "2"));
  process.Signal(SIGCONT);

  close(keyboard);
  ASSERT_TRUE(WaitUntil([&] { return Lines(process.out()).size() > 2; }));
  EXPECT_EQ(Finish(process), "ready\n2\n1\n15\n");
}

TEST_F(HeapsiftRun, PreservesIgnoredAndBlockedSignals) {
  Command direct = {.argv = {"grep", "^Sig[BI]", "/proc/self/status"}};
  direct.before_exec = [] {
    std::signal(SIGHUP, SIG_IGN);
    std::signal(SIGCHLD, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
  };
  Command profiled = RunCommandLine(direct.argv);
  profiled.before_exec = direct.before_exec;
  EXPECT_EQ(OutputOf(profiled), OutputOf(direct));
}

}  // namespace
}  // namespace heapsift::test
