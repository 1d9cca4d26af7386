#include "cli/commands/dump.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/parse.h"
#include "cli/exit_status.h"
#include "cli/ledgers/files.h"
#include "cli/profiles/profile_output.h"
#include "cli/profiles/rust_names.h"
#include "cli/service/encoding.h"
#include "cli/service/progress.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

absl::StatusOr<Reading> Read(const DumpOptions& options) {
  const absl::StatusOr<Service> service = Service::Open(options);
  if (!service.ok()) return service.status();
  ShowProgress("reading the ledger");
  NameCache names(NamingFor(options));
  if (options.mappings) return service->Read(Depth::kPages, names);
  return service->Read(options.older_than ? Depth::kSamples : Depth::kSites,
                       names);
}

absl::StatusOr<std::string> MakeProfile(Reading& reading,
                                        const DumpOptions& options,
                                        std::optional<uint64_t> age_nanos) {
  for (const std::string& note : reading.notes) Warn(note);
  const LedgerHeader& header = reading.snapshot.header;
  ProfileView view = ViewOf(reading);
  if (options.mappings) {
    if (!header.host.records_regions) {
      Warn(
          "the profile is empty: the process has HEAPSIFT_MAPPINGS=0, or an "
          "older library");
    }
    KeepOnlyRegions(reading, view);
    return EncodeReading(reading, view);
  }
  if (header.totals.samples == 0)
    Warn("the profile is empty: no sample has been taken");
  if (!options.peak && EndedFarBelowPeak(reading)) {
    Warn(absl::StrCat(
        "it ended with ",
        FormatBytes(HeapBytes(reading.snapshot, &Snapshot::Site::live)),
        " in use; --peak gives its peak of ",
        FormatBytes(HeapBytes(reading.snapshot, &Snapshot::Site::at_peak))));
  }
  KeepOnlyBlocks(reading);
  view.at_peak = options.peak;
  // The header has the peak of the first process alone.
  if (options.peak && reading.processes > 1) {
    HeapTotals& totals = reading.snapshot.header.totals;
    totals.peak_bytes = static_cast<uint64_t>(
        HeapBytes(reading.snapshot, &Snapshot::Site::at_peak));
    totals.peak_monotonic_nanos = 0;
  }
  std::string note;
  if (age_nanos) {
    const absl::Status status =
        KeepOnlyOlder(*age_nanos, reading.snapshot, view, note);
    if (!status.ok()) return status;
  }
  return EncodeReading(reading, view);
}

const char* ReasonOf(const DumpOptions& options) {
  if (options.mappings) return "mappings";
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
  std::error_code ignored;
  if (options.output.ends_with('/') ||
      std::filesystem::is_directory(options.output, ignored)) {
    path = WriteIntoDirectory({options.output}, process, ReasonOf(options),
                              profile, AtomicFile::Readers::kByUmask);
  } else if (absl::Status status = WriteToPath(options.output, profile);
             !status.ok()) {
    return status;
  }
  if (path.ok()) absl::PrintF("%s\n", PlainText(*path));
  return path.status();
}

int CopyProfile(const DumpOptions& options) {
  std::error_code ignored;
  if (options.tree || options.peak || options.mappings || options.older_than ||
      !options.labels.empty() || options.output.ends_with('/') ||
      std::filesystem::is_directory(options.output, ignored)) {
    PrintMessage(options.target +
                 " is a profile, which `heapsift top`, `heapsift report` and "
                 "pprof read. "
                 "dump can only copy it with Rust's names demangled, and takes "
                 "-o FILE and no other flag for that");
    return kUsageError;
  }
  Symbolizer symbolizer(NamingFor(options));
  const absl::StatusOr<std::string> profile =
      ReadWithRustNames(options.target, symbolizer);
  const absl::Status status =
      profile.ok() ? Deliver(*profile, {}, options) : profile.status();
  return status.ok() ? 0 : Fail(status);
}

}  // namespace

int Dump(const DumpOptions& options) {
  std::optional<uint64_t> age_nanos;
  if (options.older_than) {
    age_nanos = ParseDuration(*options.older_than);
    if (!age_nanos) {
      return Fail(BadValue("--older-than", *options.older_than,
                           "a time such as 30s, 10m or 2h"),
                  kUsageError);
    }
  }
  if (options.output.empty()) {
    return Fail(BadValue("--output", "", "a path, or -"), kUsageError);
  }
  if (options.output.starts_with('~')) {
    return Fail(UnexpandedTilde("--output", options.output), kUsageError);
  }
  if (IsStandardOutput(options.output) && isatty(STDOUT_FILENO) != 0) {
    PrintMessage(
        "will not write a binary profile to a terminal; "
        "redirect it, or use -o FILE");
    return kUsageError;
  }
  if (IsProfileFile(options.target)) return CopyProfile(options);
  absl::StatusOr<Reading> reading = Read(options);
  const absl::StatusOr<std::string> profile =
      reading.ok() ? MakeProfile(*reading, options, age_nanos)
                   : reading.status();
  ShowProgress("");
  const absl::Status status =
      profile.ok()
          ? Deliver(*profile, reading->snapshot.header.process, options)
          : profile.status();
  return status.ok() ? 0 : Fail(status);
}

}  // namespace heapsift::cli
