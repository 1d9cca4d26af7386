#include "cli/text.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace heapsift::cli {

std::string PlainText(absl::string_view text) {
  // Cleaning keeps the length, and ends with a NUL.
  std::string plain(text.size(), '\0');
  Text(plain.data(), plain.size() + 1)
      .Append(Plain{{text.data(), text.size()}});
  return plain;
}

std::string Shorten(absl::string_view name, size_t most) {
  if (name.size() <= most) return std::string(name);
  const auto is_inside_character = [&](size_t at) {
    return at < name.size() && (name[at] & 0xc0) == 0x80;
  };
  constexpr absl::string_view kGap = "...";
  const size_t room = most - std::min(most, kGap.size());
  size_t head = room / 2;
  size_t tail = name.size() - (room - head);
  while (head > 0 && is_inside_character(head)) --head;
  while (is_inside_character(tail)) ++tail;
  return absl::StrCat(name.substr(0, head), kGap, name.substr(tail));
}

std::string FormatBytes(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; std::abs(bytes) >= 1024 && unit + 1 < kUnits.size(); ++unit)
    bytes /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

std::string FormatSeconds(double seconds) {
  if (seconds < 120)
    return absl::StrFormat("%.*f s", seconds < 10 ? 1 : 0, seconds);
  if (seconds < 7200) return absl::StrFormat("%.0f min", seconds / 60);
  if (seconds < 48 * 3600) return absl::StrFormat("%.1f h", seconds / 3600);
  return FormatCount(seconds / (24 * 3600), "day");
}

std::string FormatCount(double count, const std::string& noun) {
  std::string digits = absl::StrFormat("%.0f", std::abs(count));
  for (size_t end = digits.size(); end > 3; end -= 3)
    digits.insert(end - 3, 1, ',');
  return absl::StrCat(count <= -0.5 ? "-" : "", digits, " ", noun,
                      digits == "1" ? "" : "s");
}

std::vector<std::string> WrapWords(const std::string& text, size_t width,
                                   const std::string& indent) {
  std::vector<std::string> lines;
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (!lines.empty() && lines.back().size() + 1 + word.size() <= width) {
      absl::StrAppend(&lines.back(), " ", word);
    } else {
      lines.push_back(absl::StrCat(lines.empty() ? "" : indent, word));
    }
  }
  return lines;
}

std::string ShellQuote(const std::string& word) {
  const auto is_literal = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("+,-./:@_", c);
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_literal)) {
    return word;
  }
  if (PlainText(word) == word) {
    return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  }
  std::string escaped;
  for (const char c : word) {
    escaped += is_literal(c) ? std::string(1, c)
                             : absl::StrFormat("\\x%02x", c & 0xff);
  }
  return absl::StrCat("$'", escaped, "'");
}

void PrintMessage(const std::string& message) {
  absl::FPrintF(stderr, "heapsift: %s\n", PlainText(message));
}

int ExitStatus(const absl::Status& status, int on_error) {
  if (status.ok()) return 0;
  PrintMessage(std::string(status.message()));
  return on_error;
}

absl::Status PrintResult(const std::string& text) {
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0
             ? absl::OkStatus()
             : absl::DataLossError("cannot write to standard output");
}

absl::Status BadValue(const std::string& flag, const std::string& value,
                      const std::string& expected) {
  return absl::InvalidArgumentError(absl::StrCat(
      "bad value '", value, "' for ", flag, ": expected ", expected));
}

absl::Status UnexpandedTilde(const std::string& flag, const std::string& path) {
  return absl::InvalidArgumentError(
      "bad value '" + path + "' for " + flag +
      ": the shell did not expand the ~; write the home directory out, or put "
      "./ in front if the name really starts with ~");
}

}  // namespace heapsift::cli
