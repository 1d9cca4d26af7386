#include "cli/system/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_format.h"
#include "base/system.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr const char* kHome = "\033[H";
constexpr const char* kEraseLine = "\033[K";
constexpr const char* kEraseBelow = "\033[J";
// Wide characters would still overflow a line that is cut by count.
constexpr const char* kNoWrap = "\033[?7l";
constexpr const char* kWrap = "\033[?7h";

winsize WindowSize() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  if (size.ws_row == 0) size.ws_row = 24;
  if (size.ws_col == 0) size.ws_col = 80;
  return size;
}

std::string_view FirstCharacters(std::string_view utf8, size_t count) {
  for (size_t i = 0; i < utf8.size(); ++i) {
    const bool starts_character = (utf8[i] & 0xc0) != 0x80;
    if (starts_character && count-- == 0) return utf8.substr(0, i);
  }
  return utf8;
}

}  // namespace

void ShowProgress(const std::string& message) {
  if (isatty(STDERR_FILENO) == 0) return;
  // A line that wrapped could not be erased.
  constexpr size_t kLongest = 64;
  absl::FPrintF(stderr, "\r\x1b[K%s%s", message.empty() ? "" : "heapsift: ",
                Shorten(PlainText(message), kLongest));
}

void Warn(const std::string& message) {
  ShowProgress("");
  PrintMessage(message);
}

bool Screen::IsAvailable() {
  const char* type = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 &&
         (type == nullptr || std::string_view(type) != "dumb");
}

Screen::Screen() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  signal_fd_ = signalfd(-1, &signals, SFD_CLOEXEC);
  sigprocmask(SIG_BLOCK, signal_fd_ >= 0 ? &signals : nullptr, &previous_mask_);
  TakeKeyboard();
}

Screen::~Screen() {
  ReleaseKeyboard();
  if (signal_fd_ >= 0) close(signal_fd_);
  sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
}

// The cursor rests on the last row.
size_t Screen::Height() { return WindowSize().ws_row - 1; }

size_t Screen::Width() { return WindowSize().ws_col; }

void Screen::Draw(const std::vector<std::string>& lines) {
  const size_t height = std::min(lines.size(), Height());
  const size_t width = WindowSize().ws_col;
  std::string frame = std::string(kHome) + kNoWrap;
  for (size_t i = 0; i < height; ++i) {
    frame.append(kEraseLine).append(FirstCharacters(lines[i], width)) += '\n';
  }
  frame.append(kEraseBelow).append(kWrap);
  std::fputs(frame.c_str(), stdout);
  std::fflush(stdout);
}

bool Screen::Wait(int64_t nanos) {
  pollfd events[] = {{signal_fd_, POLLIN, 0},
                     {previous_modes_ ? STDIN_FILENO : -1, POLLIN, 0}};
  const timespec limit = {nanos / kNanosPerSecond, nanos % kNanosPerSecond};
  if (ppoll(events, std::size(events), &limit, nullptr) <= 0) return true;
  if (events[0].revents != 0) return HandleSignal();
  char keys[64];
  const ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
  return count > 0 && std::string_view(keys, count).find_first_of("qQ") ==
                          std::string_view::npos;
}

bool Screen::HandleSignal() {
  signalfd_siginfo signal{};
  if (read(signal_fd_, &signal, sizeof signal) != sizeof signal) return false;
  if (signal.ssi_signo != SIGTSTP) return signal.ssi_signo == SIGWINCH;
  ReleaseKeyboard();
  raise(SIGSTOP);
  TakeKeyboard();
  return true;
}

void Screen::TakeKeyboard() {
  termios modes{};
  // A background job would be stopped for touching it.
  if (tcgetpgrp(STDIN_FILENO) != getpgrp() ||
      tcgetattr(STDIN_FILENO, &modes) != 0) {
    return;
  }
  previous_modes_ = modes;
  modes.c_lflag &= ~(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void Screen::ReleaseKeyboard() {
  if (previous_modes_) tcsetattr(STDIN_FILENO, TCSANOW, &*previous_modes_);
  previous_modes_.reset();
}

}  // namespace heapsift::cli
