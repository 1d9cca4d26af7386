#include "cli/launch/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/file.h"

namespace heapsift::cli {
namespace {

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

// Blocks signals so that they can be taken one at a time. With no handlers,
// none is lost around the fork and the dispositions stay as inherited.
class SignalQueue {
 public:
  SignalQueue() {
    sigfillset(&queued_);
    // Job control stops and resumes the whole process group, us included.
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) {
      sigdelset(&queued_, signal);
    }
    sigprocmask(SIG_BLOCK, &queued_, &inherited_mask_);
    // If SIGCHLD stayed ignored, the kernel would discard the child's status.
    inherited_child_action_ = std::signal(SIGCHLD, SIG_DFL);
  }
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue() {
    // Whatever is pending was meant for the child.
    const timespec no_wait = {};
    while (sigtimedwait(&queued_, nullptr, &no_wait) > 0) {
    }
    RestoreInherited();
  }

  void RestoreInherited() const {
    std::signal(SIGCHLD, inherited_child_action_);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  }

  // Returns once a signal is pending.
  void AttendUntilSignal(Attendant& attendant) const {
    const File pending = File::Adopt(signalfd(-1, &queued_, SFD_CLOEXEC));
    std::array<pollfd, 2> fds = {
        {{pending.fd(), POLLIN, 0}, {attendant.fd(), POLLIN, 0}}};
    while (pending.ok() && fds[0].revents == 0) {
      if (poll(fds.data(), fds.size(), -1) > 0 && fds[1].revents != 0)
        attendant.Serve();
    }
  }

  siginfo_t Take() const {
    siginfo_t info;
    while (sigwaitinfo(&queued_, &info) < 0) {
    }
    return info;
  }

 private:
  sigset_t queued_;
  sigset_t inherited_mask_;
  sighandler_t inherited_child_action_;
};

// A terminal signals its whole foreground process group, except that a hangup
// goes to the session leader alone.
bool TerminalSentToGroup(const siginfo_t& info) {
  if (info.si_code != SI_KERNEL) return false;
  if (info.si_signo == SIGHUP) return getsid(0) != getpid();
  return info.si_signo == SIGINT || info.si_signo == SIGQUIT ||
         info.si_signo == SIGWINCH;
}

void Forward(const siginfo_t& info, pid_t child) {
  if (TerminalSentToGroup(info) && getpgid(child) == getpgrp()) return;
  // The child signalled its parent or its group, and expects no echo.
  if (info.si_code <= SI_USER && info.si_pid == child) return;
  if (info.si_code == SI_QUEUE) {
    sigqueue(child, info.si_signo, info.si_value);
  } else {
    kill(child, info.si_signo);
  }
}

ChildResult Supervise(pid_t child, const SignalQueue& signals,
                      Attendant* attendant) {
  if (attendant != nullptr) attendant->Begin(child);
  siginfo_t end{};
  // An attendant may have adopted orphans, which must not linger as zombies.
  while (waitid(attendant != nullptr ? P_ALL : P_PID, child, &end,
                WEXITED | WNOHANG) == 0 &&
         end.si_pid != child) {
    if (std::exchange(end.si_pid, 0) != 0) continue;
    if (attendant != nullptr) signals.AttendUntilSignal(*attendant);
    const siginfo_t info = signals.Take();
    if (info.si_signo != SIGCHLD) Forward(info, child);
  }
  const int signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
  return {.signal = signal,
          .status = signal != 0 ? kSignalBase + signal : end.si_status,
          .user = end.si_uid,
          .pid = child};
}

ChildResult FailedToStart(int error) {
  return {.start_error = error,
          .status = error == ENOENT ? kNotFound : kCannotExecute};
}

[[noreturn]] void Execute(std::vector<std::string>& command,
                          const Variables& variables, int error_pipe) {
  for (const auto& [name, value] : variables) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  execvp(command.front().c_str(), NullTerminated(command).data());
  const int error = errno;
  [[maybe_unused]] const ssize_t sent = write(error_pipe, &error, sizeof error);
  _exit(FailedToStart(error).status);
}

}  // namespace

ChildResult RunChild(std::vector<std::string> command,
                     const Variables& variables, Attendant* attendant) {
  // Carries errno if exec fails, and closes if it succeeds.
  std::array<int, 2> error_pipe;
  if (pipe2(error_pipe.data(), O_CLOEXEC) != 0) return FailedToStart(errno);
  const auto [read_end, write_end] = error_pipe;

  const SignalQueue signals;
  const pid_t child = fork();
  if (child == 0) {
    signals.RestoreInherited();
    Execute(command, variables, write_end);
  }
  int error = child < 0 ? errno : 0;
  close(write_end);
  [[maybe_unused]] const ssize_t got = read(read_end, &error, sizeof error);
  close(read_end);
  if (child < 0) return FailedToStart(error);

  ChildResult result = Supervise(child, signals, attendant);
  result.start_error = error;
  return result;
}

}  // namespace heapsift::cli
