#include "cli/commands/dump.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/parse.h"
#include "cli/exit_status.h"
#include "cli/ledgers/files.h"
#include "cli/ledgers/ledger_search.h"
#include "cli/profiles/profile_output.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Replaces the progress line, on a terminal only. Empty erases it.
void ShowProgress(const std::string& message) {
  if (isatty(STDERR_FILENO) == 0) return;
  // A line that wrapped could not be erased.
  constexpr size_t kLongest = 64;
  absl::FPrintF(stderr, "\r\x1b[K%s%s", message.empty() ? "" : "heapsift: ",
                PlainText(message.substr(0, kLongest)));
}

void Warn(const std::string& message) {
  ShowProgress("");
  PrintMessage(message);
}

absl::StatusOr<std::string> MakeProfile(const LedgerFile& ledger,
                                        const DumpOptions& options,
                                        std::optional<uint64_t> age_nanos) {
  ShowProgress("reading the ledger");
  Snapshot snapshot;
  const absl::Status status = ledger.TakeSnapshot(snapshot, age_nanos);
  if (!status.ok()) return status;
  if (snapshot.header.totals.samples == 0) {
    Warn("the profile is empty: no sample has been taken");
  }
  ProfileView view = MakeProfileView(ledger, snapshot);
  view.at_peak = options.peak;
  std::string note;
  if (age_nanos) {
    note = absl::StrCat(
        "older than: ", absl::FormatDuration(absl::Nanoseconds(*age_nanos)),
        view.note.empty() ? "" : " at the last sample; ",
        std::string(view.note));
    view.note = note;
  }
  Symbolizer symbolizer(
      {.dwarf = !options.no_dwarf, .progress = ShowProgress, .warn = Warn});
  return EncodeProfile(ledger, snapshot, view, symbolizer);
}

bool IsStandardOutput(const std::string& path) {
  struct stat named {};
  struct stat out {};
  return path == "-" ||
         (stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
          named.st_dev == out.st_dev && named.st_ino == out.st_ino);
}

absl::Status Deliver(const std::string& profile, const LedgerFile& ledger,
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
    path = WriteIntoDirectory({options.output}, ledger.header().process,
                              options.peak ? "peak" : "dump", profile);
  } else if (absl::Status status = WriteToPath(options.output, profile);
             !status.ok()) {
    return status;
  }
  if (path.ok()) absl::PrintF("%s\n", PlainText(*path));
  return path.status();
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
  const absl::StatusOr<LedgerFile> ledger =
      OpenLedger(options.target, options.ledger_dir);
  if (!ledger.ok()) return Fail(ledger.status());
  const absl::StatusOr<std::string> profile =
      MakeProfile(*ledger, options, age_nanos);
  ShowProgress("");
  const absl::Status status =
      profile.ok() ? Deliver(*profile, *ledger, options) : profile.status();
  return status.ok() ? 0 : Fail(status);
}

}  // namespace heapsift::cli
