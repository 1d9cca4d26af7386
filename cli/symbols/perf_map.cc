#include "cli/symbols/perf_map.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/file.h"
#include "base/stack_trace.h"
#include "base/system.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

// A process may have changed user since it made its ledger.
bool IsTrustedOwner(uid_t owner, uid_t user, pid_t pid) {
  struct stat process {};
  return owner == 0 || owner == user ||
         (pid != 0 && StatPath(ProcDirectory(pid).c_str(), process) &&
          owner == process.st_uid);
}

File OpenPerfMap(const ProcessIdentity& process, pid_t pid, uid_t user) {
  // Our /tmp would hold the map of some other process with that pid.
  if (pid == 0 && process.pid_namespace != OwnPidNamespace()) return {};
  const std::string root = pid != 0 ? ProcDirectory(pid) + "/root" : "";
  absl::StatusOr<File> file = OpenRegularFile(
      absl::StrCat(root, "/tmp/perf-", process.pid, ".map"), O_NOFOLLOW);
  struct stat status {};
  // With a second's grace, since file times come from a coarser clock.
  const bool usable =
      file.ok() && file->Stat(status) &&
      IsTrustedOwner(status.st_uid, user, pid) &&
      status.st_mtime >= process.start_nanos / kNanosPerSecond - 1;
  return usable ? *std::move(file) : File();
}

// One function gets one name, whichever tier has compiled it. V8 writes
// "JS:*load /app.js:3:21", and the JVM "void app.Cache.load(int)".
FrameNames::Line LineOf(absl::string_view name, FrameNames& names) {
  const auto intern = [&](absl::string_view text) {
    return names.Intern({text.data(), text.size()});
  };
  const std::pair<absl::string_view, absl::string_view> kind =
      absl::StrSplit(name, absl::MaxSplits(':', 1));
  for (const char* compiled : {"JS", "LazyCompile", "Function",
                               "InterpretedFunction", "Script", "Eval"}) {
    absl::string_view rest = kind.second;
    rest.remove_prefix(std::min(rest.find_first_not_of("~^+*'"), rest.size()));
    const size_t space = std::min(rest.find(" /"), rest.rfind(' '));
    if (kind.first != compiled || space == absl::string_view::npos) continue;
    absl::string_view file = rest.substr(space + 1);
    uint32_t line = 0;
    for (uint32_t number = 0;
         absl::StrContains(file, ':') &&
         absl::SimpleAtoi(file.substr(file.rfind(':') + 1), &number);
         line = number) {
      file = file.substr(0, file.rfind(':'));
    }
    return {intern(space == 0 ? "(anonymous)" : rest.substr(0, space)),
            intern(file), line};
  }
  const absl::string_view head = name.substr(0, name.find('('));
  const absl::string_view method = head.substr(head.rfind(' ') + 1);
  return {intern(absl::EndsWith(name, ")") && absl::StrContains(method, '.')
                     ? method
                     : name)};
}

// "START SIZE NAME", in hexadecimal. A later line wins, as code is replaced.
void ApplyLine(absl::string_view text, FrameNames& names,
               std::vector<FrameNames::Line>& functions) {
  const std::vector<absl::string_view> fields =
      absl::StrSplit(text, absl::MaxSplits(' ', 2));
  uint64_t start = 0;
  uint64_t size = 0;
  if (fields.size() != 3 || !absl::SimpleHexAtoi(fields[0], &start) ||
      !absl::SimpleHexAtoi(fields[1], &size)) {
    return;
  }
  const absl::string_view name = absl::StripAsciiWhitespace(fields[2]);
  // These frames come first, and are plain addresses.
  static_assert(kNoModule == 0);
  const absl::Span<const Frame> frames = names.frames().first(functions.size());
  size_t position =
      std::lower_bound(frames.begin(), frames.end(), start) - frames.begin();
  for (; position < frames.size() && frames[position] - start < size;
       ++position) {
    functions[position] = LineOf(name, names);
  }
}

}  // namespace

void NameFromPerfMap(const ProcessIdentity& process, pid_t pid, uid_t user,
                     FrameNames& names) {
  std::vector<FrameNames::Line> functions(names.FramesOf(kNoModule).end);
  if (functions.empty()) return;
  const File file = OpenPerfMap(process, pid, user);
  constexpr size_t kLongestLine = 1 << 20;
  std::string buffer(kLongestLine, '\0');
  for (uint64_t offset = 0;;) {
    const intptr_t size = file.ReadSome(offset, buffer.data(), buffer.size());
    const absl::string_view text(buffer.data(), std::max<intptr_t>(size, 0));
    // A line with no end is still being written.
    const size_t end = text.rfind('\n');
    if (end == absl::string_view::npos) break;
    for (const absl::string_view line :
         absl::StrSplit(text.substr(0, end), '\n')) {
      ApplyLine(line, names, functions);
    }
    offset += end + 1;
  }
  for (size_t position = 0; position < functions.size(); ++position) {
    const FrameNames::Line& line = functions[position];
    if (line.function != 0) names.SetLines(position, {&line, 1});
  }
}

}  // namespace heapsift::cli
