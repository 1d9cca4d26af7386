#include "cli/sources/suppressions.h"

#include <fnmatch.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "cli/system/files.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostBytes = 1 << 20;

std::string AsGlob(absl::string_view pattern) {
  const bool at_start = absl::ConsumePrefix(&pattern, "^");
  const bool at_end = absl::ConsumeSuffix(&pattern, "$");
  return absl::StrCat(
      at_start ? "" : "*",
      absl::StrReplaceAll(pattern,
                          {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}}),
      at_end ? "" : "*");
}

}  // namespace

absl::StatusOr<Suppressions> Suppressions::Parse(const std::string& text) {
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError("it is not UTF-8 text; save it as UTF-8");
  }
  Suppressions suppressions;
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(
           absl::StrReplaceAll(absl::StripPrefix(text, "\xef\xbb\xbf"),
                               {{"\r\n", "\n"}}),
           absl::ByAnyChar("\r\n"))) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const absl::string_view pattern = absl::StripAsciiWhitespace(parts.second);
    if (!absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(parts.first),
                                "leak") ||
        pattern.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", number, " is '", line.substr(0, 60),
                       "'; expected leak:PATTERN, as for LeakSanitizer"));
    }
    suppressions.globs_.push_back(AsGlob(pattern));
  }
  return suppressions;
}

absl::StatusOr<Suppressions> Suppressions::Read(const std::string& path) {
  const std::string action = "cannot use the suppressions in " + path;
  std::ifstream file(path, std::ios::binary);
  if (!file) return SystemError(action, errno);
  std::string text(kMostBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file.bad()) return SystemError(action, errno);
  text.resize(file.gcount());
  if (text.size() > kMostBytes)
    return absl::InvalidArgumentError(action + ": it is over 1 MiB");
  absl::StatusOr<Suppressions> parsed = Parse(text);
  if (parsed.ok()) return parsed;
  return absl::InvalidArgumentError(
      absl::StrCat(action, ": ", parsed.status().message()));
}

bool Suppressions::Match(const std::string& name) const {
  return !name.empty() &&
         std::ranges::any_of(globs_, [&](const std::string& glob) {
           return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
         });
}

}  // namespace heapsift::cli
