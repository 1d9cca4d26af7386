#include "cli/text.h"

#include <cxxabi.h>
// Or libiberty would declare it again, differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace heapsift::cli {
namespace {

// The length of the operator name that starts `text`, or 0. Its brackets and
// spaces are part of the name, not punctuation.
size_t OperatorLength(absl::string_view text) {
  absl::string_view rest = text;
  if (!absl::ConsumePrefix(&rest, "operator") || rest.empty()) return 0;
  const size_t keyword = text.size() - rest.size();
  if (absl::StartsWith(rest, "()")) return keyword + 2;
  const size_t name = rest.front() == ' '
                          ? rest.find_first_of("(<")
                          : rest.find_first_not_of("+-*/%^&|~!=<>,[]");
  if (name == 0 || name == absl::string_view::npos) return 0;
  // "operator<< <char>" has a space before its template arguments.
  return keyword + name + (rest[name] == ' ' ? 1 : 0);
}

std::string StripSignature(const std::string& signature) {
  absl::string_view rest = signature;
  rest = rest.substr(0, rest.find(" [clone "));
  std::string name;
  int depth = 0;
  while (!rest.empty()) {
    if (const size_t length = OperatorLength(rest); length > 0) {
      if (depth == 0) {
        absl::StrAppend(&name, absl::StripSuffix(rest.substr(0, length), " "));
      }
      rest.remove_prefix(length);
      continue;
    }
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == '<' || next == '(') {
      ++depth;
    } else if (next == '>' || next == ')') {
      --depth;
      for (const char* qualifier : {" const", " volatile", " &&", " &"}) {
        absl::ConsumePrefix(&rest, qualifier);
      }
    } else if (depth == 0 && next == ' ') {
      name.clear();  // That was the return type.
    } else if (depth == 0) {
      name += next;
    }
  }
  return depth == 0 && !name.empty() ? name : signature;
}

}  // namespace

std::string PlainText(const std::string& text) {
  // Cleaning keeps the length, and ends with a NUL.
  std::string plain(text.size(), '\0');
  Text(plain.data(), plain.size() + 1).Append(Plain{text});
  return plain;
}

std::string RustName(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      rust_demangle(symbol.c_str(), 0), &std::free);
  return name != nullptr ? name.get() : "";
}

std::string Demangle(const std::string& symbol) {
  if (std::string name = RustName(symbol); !name.empty()) return name;
  // Without this test a C function named "f" would demangle to "float".
  if (!absl::StartsWith(symbol, "_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
      &std::free);
  return demangled != nullptr ? demangled.get() : symbol;
}

std::string ShortFunctionName(const std::string& symbol) {
  if (std::string name = RustName(symbol); !name.empty()) return name;
  const std::string demangled = Demangle(symbol);
  if (demangled == symbol) return symbol;
  return StripSignature(absl::StrReplaceAll(
      demangled, {{"(anonymous namespace)::", ""}, {"[abi:cxx11]", ""}}));
}

std::string FormatBytes(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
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
  std::string digits = absl::StrFormat("%.0f", count);
  for (size_t end = digits.size(); end > 3; end -= 3)
    digits.insert(end - 3, 1, ',');
  return absl::StrCat(digits, " ", noun, digits == "1" ? "" : "s");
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

}  // namespace heapsift::cli
