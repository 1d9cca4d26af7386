#include "cli/service/progress.h"

#include <unistd.h>

#include "absl/strings/str_format.h"
#include "cli/text.h"

namespace heapsift::cli {

void ShowProgress(const std::string& message) {
  if (isatty(STDERR_FILENO) == 0) return;
  // A line that wrapped could not be erased.
  constexpr size_t kLongest = 64;
  absl::FPrintF(stderr, "\r\x1b[K%s%s", message.empty() ? "" : "heapsift: ",
                PlainText(message.substr(0, kLongest)));
}

void Warn(const std::string& message) {
  ShowProgress("");
  PrintMessage(message);
}

}  // namespace heapsift::cli
