#include "cli/commands/run/recovery.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "cli/commands/run/summary.h"
#include "cli/ledgers/ledger_search.h"
#include "cli/profiles/profile_output.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

bool IsWanted(const LedgerHeader& header, ExitProfiles wanted, pid_t command) {
  if (header.is_discarded() || header.totals.samples == 0) return false;
  if (!header.ended_cleanly() || header.ending == Ending::kOwnSignal ||
      wanted == ExitProfiles::kAll)
    return true;
  return wanted == ExitProfiles::kFirst &&
         std::cmp_equal(header.process.pid, command);
}

// Whether it was a program of its own that chose to end without exit handlers.
// Shells and forked children do that too, but hold what is not theirs to free.
bool RanToItsEnd(const Snapshot& snapshot) {
  constexpr std::array<std::string_view, 7> kShells = {
      "sh", "dash", "ash", "busybox", "ksh", "mksh", "zsh"};
  const LedgerHeader& header = snapshot.header;
  return header.process.parent_pid == 0 && header.ending != Ending::kExec &&
         header.ending != Ending::kOwnSignal && !header.was_killed() &&
         std::ranges::count(kShells, header.process.program) == 0;
}

absl::Status Recover(const LedgerFile& ledger, const PathOption& output,
                     bool always_peak, Symbolizer& symbolizer,
                     Leftovers& leftovers) {
  Snapshot snapshot;
  absl::Status status = ledger.TakeSnapshot(
      snapshot, {.samples = ledger.header().process.parent_pid != 0});
  if (!status.ok()) return status;
  CountInherited(snapshot);
  const auto write = [&](bool at_peak) {
    ProfileView view = MakeProfileView(ledger, snapshot);
    view.at_peak = at_peak;
    const absl::StatusOr<std::string> profile =
        EncodeProfile(ledger, snapshot, view, symbolizer);
    if (!profile.ok()) return profile.status();
    const absl::StatusOr<std::string> path = WriteIntoDirectory(
        {output.text, output.never_made}, ledger.header().process,
        at_peak ? "peak" : "recovered", *profile, AtomicFile::Readers::kOwner);
    if (path.ok() && !at_peak && RanToItsEnd(snapshot))
      leftovers.finished.emplace(BaseName(*path));
    return path.status();
  };
  status = write(/*at_peak=*/false);
  const HeapTotals& totals = snapshot.header.totals;
  const bool wants_peak =
      always_peak || PeakIsTheStory(static_cast<double>(totals.peak_bytes),
                                    static_cast<double>(totals.live_bytes));
  return status.ok() && wants_peak ? write(/*at_peak=*/true) : status;
}

void RecoverAndRemove(const LedgerFile& ledger, const ChildResult& command,
                      const Options& options, bool always_peak,
                      Symbolizer& symbolizer, Leftovers& leftovers) {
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
          ? Recover(ledger, options.output, always_peak, symbolizer, leftovers)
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

Leftovers RecoverProfiles(uint64_t run_id, const ChildResult& command,
                          const Options& options, bool always_peak) {
  // Like the exit profile that it stands in for, and as quick.
  Symbolizer symbolizer({.dwarf = false});
  Leftovers leftovers;
  ForEachLedgerIn(
      options.ledger_directory.text,
      [&](const std::string&, const absl::StatusOr<LedgerFile>& ledger) {
        if (!ledger.ok() || ledger->header().process.run_id != run_id) return;
        if (ledger->live()) {
          ++leftovers.running;
          return;
        }
        // It wrote no exit profile, since none was wanted.
        if (ledger->header().ending == Ending::kExit) return;
        if (ledger->header().ending == Ending::kExec &&
            std::cmp_equal(ledger->pid(), command.pid))
          ++leftovers.execs_of_command;
        RecoverAndRemove(*ledger, command, options, always_peak, symbolizer,
                         leftovers);
      });
  return leftovers;
}

}  // namespace heapsift::cli
