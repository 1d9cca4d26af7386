#include "base/log.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/system.h"

namespace heapsift {
namespace {

constinit struct {
  bool remembered = false;
  dev_t device = 0;
  ino_t inode = 0;
} first_stderr;

struct stat StatusOf(int fd) {
  struct stat status {};
  StatDescriptor(fd, status);
  return status;
}

// As under inetd, where a message would reach the client.
bool IsTheConnection(const struct stat& status) {
  return S_ISSOCK(status.st_mode) &&
         StatusOf(STDIN_FILENO).st_ino == status.st_ino;
}

// The original, a terminal, or a log file that the host has put in its place.
bool StderrIsForMessages() {
  const struct stat status = StatusOf(STDERR_FILENO);
  if (IsTheConnection(status)) return false;
  return !first_stderr.remembered || S_ISCHR(status.st_mode) ||
         (status.st_dev == first_stderr.device &&
          status.st_ino == first_stderr.inode) ||
         (S_ISREG(status.st_mode) &&
          (Syscall(SYS_fcntl, STDERR_FILENO, F_GETFL) & O_APPEND) != 0);
}

// Signals are blocked while we log, so a pipe that nobody reads would make the
// host unkillable.
bool StderrHasRoom() {
  pollfd request = {STDERR_FILENO, POLLOUT, 0};
  timespec patience = {1, 0};
  return Syscall(SYS_ppoll, &request, 1, &patience, nullptr, 0) != 0;
}

}  // namespace

void RememberStderr() {
  const struct stat status = StatusOf(STDERR_FILENO);
  first_stderr = {true, status.st_dev, status.st_ino};
}

void WriteToStderr(std::string_view text) {
  if (!StderrIsForMessages()) return;
  // Room in a pipe promises only this much.
  while (!text.empty() && StderrHasRoom()) {
    const std::string_view piece(text.data(),
                                 std::min<size_t>(text.size(), PIPE_BUF));
    if (WriteAll(STDERR_FILENO, piece) != 0) return;
    text.remove_prefix(piece.size());
  }
}

}  // namespace heapsift
