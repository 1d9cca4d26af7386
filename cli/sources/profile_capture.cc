#include "cli/sources/profile_capture.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/method.h"
#include "base/system.h"
#include "cli/sources/process_capture.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {
namespace {

using Pair = std::pair<absl::string_view, absl::string_view>;

// 0 unless it is one.
uint64_t WholeNumber(absl::string_view word) {
  uint64_t number = 0;
  return absl::SimpleAtoi(word, &number) ? number : 0;
}

void SetProgram(absl::string_view name, LedgerHeader& header) {
  Text(header.process.program, sizeof header.process.program)
      .Append(std::string_view(name.data(), name.size()));
}

// The identities of files that have no build id, by name.
using Identities = std::map<absl::string_view, uint64_t>;

// Takes "IDENTITY NAME".
void AddIdentity(absl::string_view text, Identities& identities) {
  const Pair file = absl::StrSplit(text, absl::MaxSplits(' ', 1));
  identities[file.second] = WholeNumber(file.first);
}

void ReadFactComment(absl::string_view comment, LedgerHeader& header,
                     ProfileFile& file, Identities& identities) {
  if (absl::ConsumePrefix(&comment, AbslView(kProgramComment))) {
    SetProgram(comment, header);
  } else if (absl::ConsumePrefix(&comment, AbslView(kFileComment))) {
    AddIdentity(comment, identities);
  } else if (absl::ConsumePrefix(&comment, AbslView(kDescendantsComment))) {
    for (const absl::string_view pid :
         absl::StrSplit(comment, ' ', absl::SkipEmpty()))
      file.descendants.push_back(WholeNumber(pid));
  } else if (absl::ConsumePrefix(&comment, AbslView(kFactsComment))) {
    for (const absl::string_view word : absl::StrSplit(comment, ' ')) {
      const Pair fact = absl::StrSplit(word, '=');
      const auto read = [&](const char* name, auto& value) {
        if (fact.first == name) value = WholeNumber(fact.second);
      };
      ForEachProfileFact(header, read);
      file.moment.ForEachFact(read);
    }
  }
}

// Releases up to 0.2 had only comments for people. Their wording is now fixed
// for good, and the library's present one is of no concern here.
void MigrateComment(absl::string_view comment, LedgerHeader& header,
                    Identities& identities) {
  const auto starts = [&](const char* start) {
    return absl::ConsumePrefix(&comment, start);
  };
  const auto word = [&](size_t position) {
    const std::vector<absl::string_view> words = absl::StrSplit(comment, ' ');
    return position < words.size() ? words[position] : "";
  };
  const auto nanos = [&](size_t position) {
    double seconds = 0;
    return absl::SimpleAtod(word(position), &seconds) && seconds > 0
               ? std::llround(std::min(seconds, 1e9) * kNanosPerSecond) + 1
               : 1;
  };
  if (starts("process: ")) {
    const size_t pid = comment.rfind(", pid ");
    SetProgram(comment.substr(0, pid), header);
    header.process.pid = WholeNumber(comment.substr(comment.rfind(' ') + 1));
  } else if (starts("peak: ")) {
    header.totals.peak_bytes = WholeNumber(word(0));
    header.totals.peak_monotonic_nanos = nanos(2);
  } else if (starts("forked from: pid ")) {
    header.process.parent_pid = WholeNumber(comment);
  } else if (starts("method: ")) {
    header.settings.method = static_cast<uint64_t>(
        ParseMethod(std::string(comment)).value_or(Method::kCfi));
  } else if (starts("run: ")) {
    header.process.run_id = WholeNumber(comment);
  } else if (starts("file identity: ")) {
    AddIdentity(comment, identities);
  } else if (starts("dlmopen: ")) {
    header.runtimes.uses_dlmopen = 1;
  } else if (starts("paused: ")) {
    header.settings.paused_nanos = nanos(0);
  } else if (starts("ledger full: no room for ")) {
    header.missing_bytes = WholeNumber(word(0));
  } else if (starts("memory cap: live samples were thinned")) {
    absl::ConsumeSuffix(&comment, " bytes");
    header.settings.widened_interval =
        WholeNumber(comment.substr(comment.rfind(' ') + 1));
  } else if (starts("memory cap: frames left as [Python frame]: ")) {
    header.runtimes.missed_names = WholeNumber(comment);
  } else if (starts("label cap: ")) {
    header.runtimes.missed_labels = 1;
  } else if (starts("python: ")) {
    constexpr std::pair<const char*, RuntimeState> kTroubles[] = {
        {"its frames and small", RuntimeState::kOff},
        {"this build is not", RuntimeState::kUnknownBuild},
        {"free-threaded", RuntimeState::kFreeThreaded},
        {"HEAPSIFT_PYTHON=frames", RuntimeState::kFramesOnly},
        {"has displaced", RuntimeState::kDisplaced},
        {"does not know", RuntimeState::kOwnAllocator}};
    for (const auto& [phrase, state] : kTroubles) {
      if (absl::StrContains(comment, phrase))
        header.reports[kPythonId].state = static_cast<uint64_t>(state);
    }
  }
}

// Those releases gave the causes of [unwind failed] only for the whole profile.
void MigrateStackEnds(const ProfileFile& file, Snapshot& snapshot) {
  if (std::ranges::none_of(file.comments, [](const std::string& comment) {
        return comment.starts_with("stacks cut at code with no unwind table");
      }))
    return;
  for (Snapshot::Stack& stack : snapshot.stacks) {
    if (stack.end == StackEnd::kBadFrame) stack.end = StackEnd::kNoTable;
  }
}

}  // namespace

bool IsProfileFile(const std::string& path) {
  std::string start(kTextProfileStart.size(), '\0');
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path).read(start.data(), std::ssize(start));
  return path.ends_with(".pb.gz") || path.ends_with(".pb") ||
         path.ends_with(".pprof") || start.starts_with("\x1f\x8b") ||
         start == kTextProfileStart;
}

std::optional<ProfileName> ParseProfileName(const std::string& file_name) {
  absl::string_view stem = file_name;
  if (!absl::ConsumeSuffix(&stem, ".pb.gz")) return std::nullopt;
  // Count from the end: a program's name may hold dots, as python3.11 does.
  const std::vector<std::string> parts = absl::StrSplit(stem, '.');
  if (parts.size() < 5) return std::nullopt;
  const auto pid = parts.end() - 4;
  ProfileName name = {.program = absl::StrJoin(parts.begin(), pid, "."),
                      .reason = parts.back()};
  uint64_t sequence = 0;
  return absl::SimpleAtoi(pid[0], &name.pid) &&
                 absl::SimpleAtoi(pid[1], &name.start_seconds) &&
                 absl::SimpleAtoi(pid[2], &sequence)
             ? std::optional(name)
             : std::nullopt;
}

void ReadFacts(ParsedProfile& profile) {
  ProfileFile& file = profile.file;
  if (!file.is_ours) return;
  LedgerHeader& header = profile.snapshot.header;
  const bool has_facts =
      std::ranges::any_of(file.comments, [](const std::string& comment) {
        return comment.starts_with(kFactsComment);
      });
  Identities identities;
  for (const std::string& comment : file.comments) {
    if (has_facts) {
      ReadFactComment(comment, header, file, identities);
    } else {
      MigrateComment(comment, header, identities);
    }
  }
  if (!has_facts) MigrateStackEnds(file, profile.snapshot);
  for (Snapshot::Module& module : profile.snapshot.modules) {
    const auto found =
        identities.find(AbslView(BaseName(profile.snapshot.Path(module))));
    if (found != identities.end()) module.file_identity = found->second;
  }
  // It was still paused.
  if (header.settings.interval == 0) header.settings.paused_nanos |= 1;
  if (file.is_difference) header.totals = {};
}

absl::StatusOr<Capture> CaptureProfile(const std::string& path,
                                       NameCache* names) {
  absl::StatusOr<ParsedProfile> profile =
      [&]() -> absl::StatusOr<ParsedProfile> {
    const absl::StatusOr<std::string> encoded = ReadUnpacked(path);
    return encoded.ok() ? ParseProfile(*encoded) : encoded.status();
  }();
  if (!profile.ok()) {
    return absl::Status(
        profile.status().code(),
        absl::StrCat("cannot read ", path, ": ", profile.status().message()));
  }
  ReadFacts(*profile);
  Snapshot& snapshot = profile->snapshot;
  ProcessIdentity& identity = snapshot.header.process;
  const std::string file_name = std::filesystem::path(path).filename();
  // Enough to find its perf map, if it ran here.
  if (const std::optional<ProfileName> name = ParseProfileName(file_name)) {
    identity.pid_namespace = OwnPidNamespace();
    identity.start_nanos = std::clamp<int64_t>(name->start_seconds, 0,
                                               INT64_MAX / kNanosPerSecond) *
                           kNanosPerSecond;
  }
  if (names != nullptr) names->AddLines(snapshot, profile->names);

  Capture capture;
  Process& process = capture.processes.emplace_back();
  process.program = PlainText(identity.pid != 0 ? identity.program : file_name);
  process.pid = identity.pid;
  process.header = std::exchange(snapshot.header, {});
  process.sites = std::move(snapshot.sites);
  capture.is_tree = profile->file.moment.is_tree != 0;
  capture.profile = std::move(profile->file);
  capture.stacks.records = std::move(snapshot);
  capture.stacks.names =
      std::make_shared<FrameNames>(std::move(profile->names));
  CompleteStacks(names != nullptr ? names->naming() : Naming::kPprof, capture);
  return capture;
}

}  // namespace heapsift::cli
