// Text for people: names, sizes and commands that are safe on a terminal.

#ifndef HEAPSIFT_CLI_TEXT_H_
#define HEAPSIFT_CLI_TEXT_H_

#include <string>
#include <vector>

namespace heapsift::cli {

// Replaces control characters and broken UTF-8 with '?'. Names come from other
// people's files and must not drive the terminal.
std::string PlainText(const std::string& text);

// Without its hash. Empty unless `symbol` is in one of Rust's two manglings.
std::string RustName(const std::string& symbol);

// With its parameters. Anything that is not a C++ or Rust symbol comes back
// unchanged.
std::string Demangle(const std::string& symbol);

// Demangles `symbol` and drops its return type, template arguments and
// parameters. A name of Rust keeps all of those.
std::string ShortFunctionName(const std::string& symbol);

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

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_TEXT_H_
