#include "cli/sources/suppressions.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <map>
#include <unordered_set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "cli/symbols/demangle.h"
#include "cli/symbols/module_files.h"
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

// The symbol that each innermost frame called, where its module's file shows
// it.
std::map<Frame, std::string> CalleesOfLeaves(const Snapshot& records) {
  std::map<ModuleId, std::unordered_set<Frame>> leaves;
  for (const Snapshot::Stack& stack : records.stacks) {
    if (stack.depth == 0) continue;
    const Frame leaf = records.Frames(stack)[0];
    leaves[FrameModule(leaf)].insert(leaf);
  }
  std::map<Frame, std::string> callees;
  for (const Snapshot::Module& module : records.modules) {
    if (!leaves.contains(module.id)) continue;
    ModuleFiles files(module, std::string(records.Path(module)), 0,
                      {geteuid(), getegid()}, {});
    for (const Frame leaf : leaves[module.id]) {
      std::string callee = files.ImportCalledAt(module, leaf);
      if (!callee.empty()) callees[leaf] = std::move(callee);
    }
  }
  return callees;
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

std::vector<bool> Suppressions::Match(const Stacks& stacks) const {
  std::unordered_set<const Call*> matching;
  for (const std::vector<Call>& calls : stacks.calls) {
    for (const Call& call : calls) {
      if (MatchCall(call)) matching.insert(&call);
    }
  }
  const Snapshot& records = stacks.records;
  std::unordered_set<Frame> matching_leaves;
  for (const auto& [leaf, symbol] : CalleesOfLeaves(records)) {
    if (MatchAllocator(symbol)) matching_leaves.insert(leaf);
  }
  std::vector<bool> matches(records.stacks.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    const absl::Span<const Frame> frames = records.Frames(records.stacks[i]);
    matches[i] = (!frames.empty() && matching_leaves.contains(frames[0])) ||
                 std::ranges::any_of(stacks.CallsOf(i), [&](const Call* call) {
                   return matching.contains(call);
                 });
  }
  return matches;
}

bool Suppressions::MatchName(absl::string_view name) const {
  const std::string text(name);
  return !text.empty() &&
         std::ranges::any_of(globs_, [&](const std::string& glob) {
           return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
         });
}

bool Suppressions::MatchCall(const Call& call) const {
  return (call.is_named &&
          (MatchName(call.signature) || MatchName(call.brief) ||
           (!call.clone.empty() &&
            MatchName(absl::StrCat(call.signature, call.clone))))) ||
         MatchName(call.module_path) || MatchName(call.module) ||
         MatchName(call.file) ||
         MatchName(call.file.substr(call.file.rfind('/') + 1));
}

bool Suppressions::MatchAllocator(const std::string& symbol) const {
  // LeakSanitizer's reports may show malloc as __interceptor_malloc.
  constexpr char kInterceptor[] = "__interceptor_";
  const Demangled name = Demangle(symbol);
  const bool is_c = name.signature == symbol;
  return MatchName(name.signature) || MatchName(name.brief) ||
         (is_c && MatchName(kInterceptor + symbol));
}

}  // namespace heapsift::cli
