#include "cli/commands/run/recovery.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "cli/ledgers/ledger_search.h"
#include "cli/profiles/profile_output.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

absl::Status Recover(const LedgerFile& ledger, const std::string& output,
                     Symbolizer& symbolizer) {
  const LedgerHeader& header = ledger.header();
  if (header.exited() || header.totals.samples == 0) return absl::OkStatus();
  Snapshot snapshot;
  if (absl::Status status = ledger.TakeSnapshot(snapshot); !status.ok()) {
    return status;
  }
  const absl::StatusOr<std::string> profile = EncodeProfile(
      ledger, snapshot, MakeProfileView(ledger, snapshot), symbolizer);
  if (!profile.ok()) return profile.status();
  return WriteIntoDirectory(output, header.process, "recovered", *profile)
      .status();
}

}  // namespace

void RecoverProfiles(uint64_t run_id, uid_t command_user,
                     const std::string& ledger_directory,
                     const std::string& output) {
  // Like the exit profile that it stands in for, and as quick.
  Symbolizer symbolizer({.dwarf = false});
  for (const LedgerFile& ledger : DeadLedgersOfRun(run_id, ledger_directory)) {
    const uid_t owner = ledger.owner().id;
    if (owner != geteuid() && owner != command_user) {
      PrintMessage(absl::StrCat(
          "left a ledger of another user (", DescribeUser(owner),
          ") alone. To read it: heapsift dump ", ShellQuote(ledger.path())));
    } else if (const absl::Status status = Recover(ledger, output, symbolizer);
               status.ok()) {
      RemoveFile(ledger.path().c_str());
    } else {
      PrintMessage(absl::StrCat("cannot recover the profile of ",
                                ledger.program(), ": ", status.message(),
                                ". To try again: heapsift dump ",
                                ShellQuote(ledger.path())));
    }
  }
}

}  // namespace heapsift::cli
