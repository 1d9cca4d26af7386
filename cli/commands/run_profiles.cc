#include "cli/commands/run_profiles.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "cli/commands/shared.h"
#include "cli/model/query.h"
#include "cli/render/profile.h"
#include "cli/sources/ledger_file.h"
#include "cli/sources/ledger_search.h"
#include "cli/sources/process_capture.h"
#include "cli/sources/source.h"
#include "cli/symbols/symbolizer.h"
#include "cli/system/files.h"
#include "cli/system/users.h"
#include "cli/text.h"
#include "profiler/encoders/profile_file.h"

namespace heapsift::cli {
namespace {

uint64_t RandomRunId() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

std::set<std::string> ListFiles(const std::string& directory) {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error);
       entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    if (entry->is_regular_file(error)) names.insert(entry->path().filename());
  }
  return names;
}

// The file stays as it is if that fails.
void Rewrite(const std::string& path,
             const absl::StatusOr<std::string>& profile) {
  const absl::Status status =
      profile.ok() ? WriteToPath(path, *profile, AtomicFile::Readers::kOwner)
                   : profile.status();
  if (!status.ok()) PrintMessage(std::string(status.message()));
}

bool IsWanted(const LedgerHeader& header, ExitProfiles wanted, pid_t command) {
  if (header.is_discarded() || header.totals.samples == 0) return false;
  if (!header.ended_cleanly() || header.ending == Ending::kOwnSignal ||
      wanted == ExitProfiles::kAll)
    return true;
  return wanted == ExitProfiles::kFirst &&
         std::cmp_equal(header.process.pid, command);
}

absl::Status Recover(const LedgerFile& ledger, const PathOption& output,
                     bool always_peak, NameCache& names) {
  const absl::StatusOr<Capture> capture =
      Source(ledger).Read(Depth::kSites, names);
  if (!capture.ok()) return capture.status();
  const auto write = [&](bool at_peak) {
    const absl::StatusOr<std::string> profile = FormatProfile(
        *capture,
        {.query = {.figure = at_peak ? Figure::kAtPeak : Figure::kInUse}});
    if (!profile.ok()) return profile.status();
    const absl::StatusOr<std::string> path = WriteIntoDirectory(
        {output.text, output.never_made}, ledger.header().process,
        at_peak ? "peak" : "recovered", *profile, AtomicFile::Readers::kOwner);
    return path.status();
  };
  absl::Status status = write(/*at_peak=*/false);
  const HeapTotals& totals = ledger.header().totals;
  const bool wants_peak =
      always_peak || PeakIsTheStory(static_cast<double>(totals.peak_bytes),
                                    static_cast<double>(totals.live_bytes));
  return status.ok() && wants_peak ? write(/*at_peak=*/true) : status;
}

void RecoverAndRemove(const LedgerFile& ledger, const ChildResult& command,
                      const Options& options, bool always_peak,
                      NameCache& names) {
  const uid_t owner = ledger.owner().id;
  if (owner != geteuid() && owner != command.user) {
    PrintMessage(absl::StrCat(
        "left a ledger of another user (", DescribeUser(owner),
        ") alone. To read it: heapsift dump ", ShellQuote(ledger.path())));
    return;
  }
  const absl::Status status =
      IsWanted(ledger.header(),
               options.exit_profiles.value_or(ExitProfiles::kAll), command.pid)
          ? Recover(ledger, options.output, always_peak, names)
          : absl::OkStatus();
  if (status.ok()) {
    RemoveFile(ledger.path().c_str());
  } else {
    PrintMessage(absl::StrCat("cannot recover the profile of ",
                              ledger.program(), ": ", status.message(),
                              ". To try again: heapsift dump ",
                              ShellQuote(ledger.path())));
  }
}

}  // namespace

void RecoverProfiles(uint64_t run_id, const ChildResult& command,
                     const Options& options, bool always_peak) {
  // Like the exit profile that it stands in for, and as quick.
  NameCache names({.naming = Naming::kPprof, .dwarf = false});
  ForEachLedgerIn(
      options.ledger_directory.text,
      [&](const std::string&, const absl::StatusOr<LedgerFile>& ledger) {
        if (!ledger.ok() || ledger->header().process.run_id != run_id) return;
        // One that ended by exit wrote no profile, since none was wanted.
        if (ledger->live() || ledger->header().ending == Ending::kExit) return;
        RecoverAndRemove(*ledger, command, options, always_peak, names);
      });
}

void KeepLines(const std::string& path, const Capture& named) {
  const auto has_native_line = [](const std::vector<Call>& calls) {
    return calls.front().line != 0 && !calls.front().module.empty();
  };
  // One with Rust's names has been rewritten with its lines already.
  if (std::ranges::any_of(named.stacks.calls, has_native_line) &&
      !HasRustNames(named))
    Rewrite(path, FormatProfile(named, {}));
}

RunProfiles::RunProfiles(std::string directory)
    : directory_(std::move(directory)),
      run_id_(RandomRunId()),
      older_files_(ListFiles(directory_)) {}

std::vector<ProfileDigest> RunProfiles::Collect() {
  NameCache names({.naming = Naming::kPprof});
  std::vector<ProfileDigest> digests;
  for (const std::string& file : ListFiles(directory_)) {
    const std::optional<ProfileName> name = ParseProfileName(file);
    if (!name || older_files_.contains(file)) continue;
    const std::string path = std::filesystem::path(directory_) / file;
    const absl::StatusOr<Capture> capture = CaptureProfile(path, nullptr);
    if (!capture.ok()) {
      PrintMessage(std::string(capture.status().message()));
    } else if (capture->root().header.process.run_id == run_id_) {
      if (HasRustNames(*capture)) Rewrite(path, WithRustNames(path, names));
      digests.push_back({path, *name, capture->HeapBytes(&Site::live),
                         capture->HeapBytes(&Site::allocated)});
    }
  }
  std::ranges::stable_sort(
      digests, std::greater(), [](const ProfileDigest& profile) {
        return std::pair(profile.is_final(), profile.allocated);
      });
  return digests;
}

}  // namespace heapsift::cli
