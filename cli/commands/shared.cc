#include "cli/commands/shared.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <unordered_set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "base/parse.h"
#include "cli/render/profile.h"
#include "cli/sources/profile_capture.h"
#include "cli/sources/profile_reader.h"
#include "cli/symbols/demangle.h"
#include "cli/system/files.h"
#include "cli/system/screen.h"
#include "cli/text.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {
namespace {

uint64_t LastSequence(const std::string& directory, std::string_view prefix) {
  uint64_t last = 0;
  ForEachName(directory.c_str(), [&](std::string_view name) {
    if (!name.starts_with(prefix)) return;
    name.remove_prefix(prefix.size());
    last = std::max(last, ParseCount(TakeUntil(name, '.')).value_or(0));
  });
  return last;
}

std::string Trimmed(absl::string_view text) {
  return PlainText(absl::StripAsciiWhitespace(text));
}

}  // namespace

SymbolizerOptions NamingFor(const ReadOptions& options, Naming naming) {
  return {.naming = naming,
          .dwarf = !options.no_dwarf,
          .search = options.search,
          .progress = ShowProgress,
          .warn = Warn};
}

Query QueryFor(const ReadOptions& options, const Capture& capture) {
  Query query = {.by_label = Trimmed(options.by_label)};
  if (capture.profile && !capture.profile->has_in_use)
    query.figure = Figure::kAllocated;
  for (const std::string& label : options.labels) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(label, absl::MaxSplits('=', 1));
    query.labels.emplace_back(Trimmed(parts.first), Trimmed(parts.second));
  }
  return query;
}

std::string AsArguments(const TargetOptions& options) {
  return absl::StrCat(
      options.tree ? "--tree " : "",
      options.ledger_dir.empty()
          ? ""
          : "--ledger-dir " + ShellQuote(options.ledger_dir) + " ",
      ShellQuote(options.target));
}

absl::Status CheckOutput(const std::string& path) {
  if (path.empty()) return BadValue("--output", "", "a path, or -");
  return path.starts_with('~') ? UnexpandedTilde("--output", path)
                               : absl::OkStatus();
}

bool NamesDirectory(const std::string& path) {
  std::error_code ignored;
  return path.ends_with('/') || std::filesystem::is_directory(path, ignored);
}

absl::StatusOr<std::string> WriteIntoDirectory(Directory place,
                                               const ProcessIdentity& process,
                                               const std::string& reason,
                                               const std::string& profile,
                                               AtomicFile::Readers readers) {
  const std::string directory(place.path);
  Path prefix;
  AppendFileStem(process, prefix);
  prefix.Append(".");
  uint64_t sequence = LastSequence(directory, prefix.view());
  const std::filesystem::path shown =
      std::filesystem::path(directory == "." ? "" : directory) / "";
  Path path;
  const int error =
      AtomicFile(place, profile, readers)
          .PublishUnderNewName(
              [&](Text& next) {
                AppendFileName(process, ++sequence, reason, "pb.gz",
                               next.Append(shown.native()));
              },
              path);
  const std::string name(path.view());
  if (error != 0) return SystemError("cannot write " + name, error);
  return name;
}

bool HasRustNames(const Capture& capture) {
  const FrameNames& names = *capture.stacks.names;
  std::unordered_set<const char*> seen;
  for (size_t i = 0; i < names.frames().size(); ++i) {
    const std::string_view symbol = names.Function(i);
    if (seen.insert(symbol.data()).second &&
        !RustName(std::string(symbol)).empty())
      return true;
  }
  return false;
}

absl::StatusOr<std::string> WithRustNames(const std::string& path,
                                          NameCache& names) {
  const absl::StatusOr<Capture> capture = CaptureProfile(path, &names);
  if (!capture.ok()) return capture.status();
  // A capture does not keep all that another tool's profile may have.
  if (capture->profile->is_ours && HasRustNames(*capture))
    return FormatProfile(*capture, {});
  const absl::StatusOr<std::string> unchanged = ReadUnpacked(path);
  if (!unchanged.ok()) return unchanged.status();
  return Gzip(*unchanged);
}

}  // namespace heapsift::cli
