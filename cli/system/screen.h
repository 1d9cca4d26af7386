// The terminal: a line of progress, and a screen that is redrawn in place.

#ifndef HEAPSIFT_CLI_SYSTEM_SCREEN_H_
#define HEAPSIFT_CLI_SYSTEM_SCREEN_H_

#include <termios.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace heapsift::cli {

// Replaces the progress line on stderr, on a terminal only. Empty erases it.
void ShowProgress(const std::string& message);

// Prints a message in that line's place.
void Warn(const std::string& message);

// While it exists, keys act at once and do not echo. The last frame stays
// visible afterwards.
class Screen {
 public:
  static bool IsAvailable();

  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  // The lines that Draw can show.
  static size_t Height();
  static size_t Width();

  // Cuts what does not fit.
  static void Draw(const std::vector<std::string>& lines);

  // Returns early when the window changes or a key is pressed; false if that
  // key or a signal asks to quit.
  bool Wait(int64_t nanos);

 private:
  void TakeKeyboard();
  void ReleaseKeyboard();
  bool HandleSignal();

  sigset_t previous_mask_{};
  int signal_fd_ = -1;
  std::optional<termios> previous_modes_;  // Set while we have the keyboard.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_SCREEN_H_
