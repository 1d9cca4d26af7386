// `dump`: writes a profile of a running, stopped or dead process.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/system.h"
#include "cli/analysis/notes.h"
#include "cli/commands/commands.h"
#include "cli/commands/shared.h"
#include "cli/model/query.h"
#include "cli/render/facts.h"
#include "cli/render/holders.h"
#include "cli/render/profile.h"
#include "cli/sources/process_capture.h"
#include "cli/sources/profile_capture.h"
#include "cli/sources/source.h"
#include "cli/symbols/symbolizer.h"
#include "cli/system/files.h"
#include "cli/system/screen.h"
#include "cli/text.h"
#include "profiler/encoders/profile_file.h"

namespace heapsift::cli {
namespace {

// What the profile will not show, though the user may expect it to.
void WarnOfGaps(const Capture& capture, const ProfileOptions& profile) {
  for (const std::string& note : SayEach(capture.obstacles)) Warn(note);
  for (const std::string& note : SayEach(LabelNotesOf(capture, profile.query)))
    Warn(note);
  const LedgerHeader sum = SumOfHeaders(capture);
  if (profile.of_regions) {
    if (std::ranges::none_of(capture.processes, [](const Process& process) {
          return process.header.host.records_regions;
        }))
      Warn(
          "the profile is empty: the process has HEAPSIFT_MAPPINGS=0, or an "
          "older library");
    return;
  }
  if (sum.totals.samples == 0)
    Warn("the profile is empty: no sample has been taken");
  if (profile.query.figure != Figure::kAtPeak &&
      EndedFarBelowPeak(capture, profile.query)) {
    Warn(absl::StrCat("it ended with ",
                      FormatBytes(capture.HeapBytes(&Site::live)),
                      " in use; --peak gives its peak of ",
                      FormatBytes(capture.HeapBytes(&Site::at_peak))));
  }
}

const char* ReasonOf(const DumpOptions& options) {
  if (options.mappings) return "mappings";
  if (options.holders == HolderSearch::kAlways) return "holders";
  return options.peak ? "peak" : "dump";
}

bool IsStandardOutput(const std::string& path) {
  struct stat named {};
  struct stat out {};
  return path == "-" ||
         (stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
          named.st_dev == out.st_dev && named.st_ino == out.st_ino);
}

absl::Status Deliver(const std::string& profile, const ProcessIdentity& process,
                     const DumpOptions& options) {
  if (IsStandardOutput(options.output)) {
    const int error = WriteAll(STDOUT_FILENO, profile);
    return error == 0 ? absl::OkStatus()
                      : SystemError("cannot write to standard output", error);
  }
  absl::StatusOr<std::string> path = options.output;
  if (NamesDirectory(options.output)) {
    path = WriteIntoDirectory({options.output}, process, ReasonOf(options),
                              profile, AtomicFile::Readers::kByUmask);
  } else if (absl::Status status = WriteToPath(options.output, profile);
             !status.ok()) {
    return status;
  }
  if (path.ok()) absl::PrintF("%s\n", PlainText(*path));
  return path.status();
}

absl::Status DumpProcess(const DumpOptions& options,
                         std::optional<uint64_t> age_nanos) {
  const absl::StatusOr<Source> source = Source::Open(options);
  if (!source.ok()) return source.status();
  ShowProgress("reading the ledger");
  NameCache names(NamingFor(options, Naming::kPprof));
  const absl::StatusOr<Capture> capture =
      source->Read(options.mappings ? Depth::kPages
                   : age_nanos      ? Depth::kSamples
                                    : Depth::kSites,
                   names);
  ShowProgress("");
  if (!capture.ok()) return capture.status();
  ProfileOptions wanted = {.query = QueryFor(options, *capture),
                           .of_regions = options.mappings,
                           .time_nanos = ClockNanos(CLOCK_REALTIME)};
  wanted.query.older_than_nanos = age_nanos;
  if (options.peak) wanted.query.figure = Figure::kAtPeak;
  WarnOfGaps(*capture, wanted);
  const absl::StatusOr<std::string> profile = FormatProfile(*capture, wanted);
  return profile.ok()
             ? Deliver(*profile, capture->first_recorded().header.process,
                       options)
             : profile.status();
}

absl::Status DumpHolders(const DumpOptions& options) {
  const absl::StatusOr<Source> source = Source::Open(options);
  if (!source.ok()) return source.status();
  NameCache names(NamingFor(options, Naming::kAnalysis));
  absl::StatusOr<Capture> capture = source->Read(Depth::kSamples, names);
  ShowProgress("");
  if (!capture.ok()) return capture.status();
  const size_t earlier = capture->obstacles.size();
  AddHolders(HolderSearch::kAlways, names, *capture);
  if (capture->obstacles.size() != earlier &&
      std::ranges::all_of(capture->processes, [](const Process& process) {
        return process.holders.empty();
      }))
    return absl::FailedPreconditionError(Say(capture->obstacles.back()));
  const Explanation explanation(*capture, QueryFor(options, *capture));
  WarnOfGaps(*capture, {.query = explanation.query});
  const absl::StatusOr<std::string> profile =
      FormatHoldersProfile(explanation, ClockNanos(CLOCK_REALTIME));
  return profile.ok()
             ? Deliver(*profile, capture->first_recorded().header.process,
                       options)
             : profile.status();
}

int CopyProfile(const DumpOptions& options) {
  if (options.tree || options.peak || options.mappings || options.older_than ||
      options.holders == HolderSearch::kAlways || !options.labels.empty() ||
      NamesDirectory(options.output)) {
    PrintMessage(options.target +
                 " is a profile, which `heapsift why`, `heapsift top`, "
                 "`heapsift report` and pprof read. "
                 "dump can only copy it with Rust's names demangled, and takes "
                 "-o FILE and no other flag for that");
    return kUsageError;
  }
  NameCache names(NamingFor(options, Naming::kPprof));
  const absl::StatusOr<std::string> profile =
      WithRustNames(options.target, names);
  return ExitStatus(profile.ok() ? Deliver(*profile, {}, options)
                                 : profile.status());
}

}  // namespace

int Dump(const DumpOptions& options) {
  std::optional<uint64_t> age_nanos;
  if (options.older_than) {
    age_nanos = ParseDuration(*options.older_than);
    if (!age_nanos) {
      return ExitStatus(BadValue("--older-than", *options.older_than,
                                 "a time such as 30s, 10m or 2h"),
                        kUsageError);
    }
  }
  if (const absl::Status status = CheckOutput(options.output); !status.ok())
    return ExitStatus(status, kUsageError);
  if (IsStandardOutput(options.output) && isatty(STDOUT_FILENO) != 0) {
    PrintMessage(
        "will not write a binary profile to a terminal; "
        "redirect it, or use -o FILE");
    return kUsageError;
  }
  if (IsProfileFile(options.target)) return CopyProfile(options);
  return ExitStatus(options.holders == HolderSearch::kAlways
                        ? DumpHolders(options)
                        : DumpProcess(options, age_nanos));
}

}  // namespace heapsift::cli
