#include "cli/profiles/profile_reading.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/method.h"
#include "base/system.h"
#include "cli/profiles/profile_name.h"
#include "cli/profiles/profile_reader.h"
#include "cli/text.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

template <typename Number>
Number NumberIn(absl::string_view text, size_t word) {
  const std::vector<absl::string_view> words = absl::StrSplit(text, ' ');
  double number = 0;
  if (word >= words.size() || !absl::SimpleAtod(words[word], &number) ||
      !(number > 0))
    return 0;
  return static_cast<Number>(std::min(number, 0x1p62));
}

// See ForEachComment for their wording.
void ReadComment(const std::string& comment, Reading& reading) {
  LedgerHeader& header = reading.snapshot.header;
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(comment, absl::MaxSplits(": ", 1));
  const auto& [key, value] = parts;
  if (const size_t pid = value.rfind(", pid ");
      key == "process" && pid != std::string::npos) {
    reading.program = PlainText(value.substr(0, pid));
    reading.pid = NumberIn<uint64_t>(value.substr(pid), 2);
  } else if (key == "peak") {
    header.totals.peak_bytes = NumberIn<uint64_t>(value, 0);
    header.totals.peak_monotonic_nanos =
        std::llround(std::min(NumberIn<double>(value, 2), 1e9) *
                     kNanosPerSecond) +
        1;
  } else if (key == "forked from") {
    header.process.parent_pid = NumberIn<uint64_t>(value, 1);
  } else if (key == "method") {
    header.settings.method =
        static_cast<uint64_t>(ParseMethod(value).value_or(Method::kCfi));
  } else if (key == "run") {
    if (!absl::SimpleAtoi(value, &header.process.run_id))
      header.process.run_id = 0;
  } else if (key == "file identity") {
    const std::pair<std::string, std::string> file =
        absl::StrSplit(value, absl::MaxSplits(' ', 1));
    for (Snapshot::Module& module : reading.snapshot.modules) {
      uint64_t identity = 0;
      if (BaseName(reading.snapshot.Path(module)) == file.second &&
          absl::SimpleAtoi(file.first, &identity))
        module.file_identity = identity;
    }
  } else if (key == "dlmopen") {
    header.runtimes.uses_dlmopen = 1;
  } else if (key == "memory cap" || key == "ledger full" || key == "paused" ||
             key == "label cap" ||
             (key == "python" && value.find(';') != std::string::npos)) {
    reading.notes.push_back(PlainText("The profile says: " + comment + "."));
  }
}

}  // namespace

absl::StatusOr<Reading> ReadingOfFile(const std::string& path,
                                      Symbolizer* symbolizer) {
  absl::StatusOr<ParsedProfile> profile = ReadProfile(path);
  if (!profile.ok()) {
    return absl::Status(
        profile.status().code(),
        absl::StrCat("cannot read ", path, ": ", profile.status().message()));
  }
  Reading reading;
  reading.is_profile = true;
  reading.program = PlainText(std::filesystem::path(path).filename());
  reading.snapshot = std::move(profile->snapshot);
  for (const std::string& comment : profile->comments)
    ReadComment(comment, reading);
  // Enough to find its perf map, if it ran here.
  if (const std::optional<ProfileName> name =
          ParseProfileName(std::filesystem::path(path).filename())) {
    ProcessIdentity& process = reading.snapshot.header.process;
    process.pid = reading.pid;
    process.pid_namespace = OwnPidNamespace();
    process.start_nanos = std::clamp<int64_t>(name->start_seconds, 0,
                                              INT64_MAX / kNanosPerSecond) *
                          kNanosPerSecond;
  }
  if (symbolizer != nullptr)
    symbolizer->AddLines(reading.snapshot, profile->names);
  reading.names = std::make_shared<FrameNames>(std::move(profile->names));
  return reading;
}

}  // namespace heapsift::cli
