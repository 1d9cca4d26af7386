#include "tests/harness/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "absl/strings/str_split.h"
#include "tests/harness/emulator.h"
#include "tests/harness/files.h"

namespace heapsift::test {
namespace {

int Checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// A file rather than a pipe, so that a writer never waits for the test.
int NewCapture() {
  const int fd = Checked(memfd_create("output", MFD_CLOEXEC), "memfd_create");
  Checked(fcntl(fd, F_SETFL, O_APPEND), "fcntl");
  return fd;
}

std::string ReadCapture(int fd) {
  std::string content;
  char buffer[1 << 16];
  while (true) {
    const ssize_t count =
        pread(fd, buffer, sizeof buffer, static_cast<off_t>(content.size()));
    if (count <= 0) return content;
    content.append(buffer, count);
  }
}

// An inherited ignore or block would hide a signal that the profiler causes.
void ResetSignals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Keeps the ledgers of killed subjects out of /dev/shm, where they would stay,
// and could push out a real service's. Benchmarks keep the default.
Command WithTestLedgerDirectory(Command command) {
  if (std::getenv("TEST_TMPDIR") == nullptr) return command;
  static const ScratchDirectory directory;
  ShareWithAllUsers(directory.path());
  command.environment.emplace("HEAPSIFT_LEDGER_DIR", directory.path());
  return command;
}

[[noreturn]] void Exec(Command command, int out_fd, int err_fd) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  ResetSignals();
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(out_fd, STDOUT_FILENO);
  dup2(err_fd, STDERR_FILENO);

  clearenv();
  command.environment.emplace("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
  for (const auto& [name, value] : command.environment) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  std::vector<char*> argv;
  argv.reserve(command.argv.size() + 1);
  for (std::string& argument : command.argv) argv.push_back(argument.data());
  argv.push_back(nullptr);

  if (command.directory.empty() || chdir(command.directory.c_str()) == 0) {
    if (command.before_exec) command.before_exec();
    execvp(argv[0], argv.data());
  }
  std::perror(argv[0]);
  _exit(127);
}

pid_t Spawn(const Command& command, int out_fd, int err_fd) {
  const pid_t pid = Checked(fork(), "fork");
  if (pid == 0) Exec(command, out_fd, err_fd);
  // The child does the same; either may run first.
  setpgid(pid, pid);
  return pid;
}

// Leaves the process unreaped, so that its id is not reused while we may still
// signal it.
siginfo_t PeekStatus(pid_t pid, int flags) {
  siginfo_t status = {};
  while (waitid(P_PID, pid, &status, WEXITED | WNOWAIT | flags) != 0) {
    if (errno != EINTR) Checked(-1, "waitid");
  }
  return status;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  if (outcome.timed_out) {
    stream << "timed out";
  } else if (outcome.signal != 0) {
    stream << "killed by signal " << outcome.signal;
  } else {
    stream << "exit code " << outcome.exit_code;
  }
  return stream << "\nstdout:\n" << outcome.out << "\nstderr:\n" << outcome.err;
}

Process::Process(const Command& command)
    : time_limit_(command.time_limit),
      out_fd_(NewCapture()),
      err_fd_(NewCapture()),
      pid_(Spawn(UnderEmulator(WithTestLedgerDirectory(command)), out_fd_,
                 err_fd_)) {}

Process::~Process() {
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  close(out_fd_);
  close(err_fd_);
}

bool Process::Running() const { return PeekStatus(pid_, WNOHANG).si_pid == 0; }

void Process::Signal(int signal) const { Checked(kill(pid_, signal), "kill"); }

std::string Process::out() const { return ReadCapture(out_fd_); }

std::string Process::err() const { return ReadCapture(err_fd_); }

Outcome Process::Wait() const {
  Outcome outcome;
  outcome.pid = pid_;
  outcome.timed_out = !WaitUntil([this] { return !Running(); }, time_limit_);
  if (outcome.timed_out) Signal(SIGKILL);
  const siginfo_t status = PeekStatus(pid_, 0);
  if (status.si_code == CLD_EXITED) {
    outcome.exit_code = status.si_status;
  } else {
    outcome.signal = status.si_status;
  }
  outcome.out = out();
  outcome.err = err();
  // Or a test that expects a failure would accept this one.
  for (const char* report : {"Sanitizer: ", ": runtime error: "}) {
    if (outcome.err.find(report) != std::string::npos)
      throw std::runtime_error(outcome.err);
  }
  return outcome;
}

Outcome RunCommand(const Command& command) { return Process(command).Wait(); }

std::string OutputOf(const Command& command) {
  const Outcome outcome = RunCommand(command);
  if (outcome.ok()) return outcome.out;
  std::ostringstream message;
  message << command.argv[0] << ": " << outcome;
  throw std::runtime_error(message.str());
}

bool WaitUntil(const std::function<bool()>& condition,
               std::chrono::seconds time_limit) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

}  // namespace heapsift::test
