// Names, sizes, commands and errors as text that is safe on a terminal.

#ifndef HEAPSIFT_CLI_TEXT_H_
#define HEAPSIFT_CLI_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace heapsift::cli {

// Replaces control characters and broken UTF-8 with '?'. Names come from other
// people's files and must not drive the terminal.
std::string PlainText(absl::string_view text);

// At most `most` bytes of a name, cut between characters. Its middle goes,
// since its end tells a method from the others of its class.
std::string Shorten(absl::string_view name, size_t most);

// "512 B", "1.5 MiB".
std::string FormatBytes(double bytes);

// "40 s", "12 min", "3.5 h", "20 days".
std::string FormatSeconds(double seconds);

// "1 block", "3,000 blocks". The plural adds an s.
std::string FormatCount(double count, const std::string& noun);

// Breaks `text` at spaces. Later lines start with `indent`.
std::vector<std::string> WrapWords(const std::string& text, size_t width,
                                   const std::string& indent = "");

// Quotes `word` if a shell would not take it literally.
std::string ShellQuote(const std::string& word);

// Prints "heapsift: MESSAGE" on stderr, as one line of plain text.
void PrintMessage(const std::string& message);

// Abseil's is a type of its own in Debian 12.
inline absl::string_view AbslView(std::string_view text) {
  return {text.data(), text.size()};
}

inline constexpr int kFailure = 1;
// For a wrong command line.
inline constexpr int kUsageError = 2;

// Prints the error, if it is one, and then returns `on_error`. Else 0.
int ExitStatus(const absl::Status& status, int on_error = kFailure);

// Writes all of `text`, which is a command's result.
absl::Status PrintResult(const std::string& text);

inline absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("out of memory");
}
absl::Status BadValue(const std::string& flag, const std::string& value,
                      const std::string& expected);
// Taken literally, the path would make a directory named ~.
absl::Status UnexpandedTilde(const std::string& flag, const std::string& path);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_TEXT_H_
