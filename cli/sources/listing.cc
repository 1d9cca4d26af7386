#include "cli/sources/listing.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "cli/sources/ledger_search.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "cli/text.h"
#include "profiler/format/version1.h"

namespace heapsift::cli {
namespace {

// Such a copy has no ending and no writer, just like the ledger of a kill.
bool IsCopyOfLiveLedger(const LedgerFile& ledger) {
  if (ledger.header().ended_cleanly()) return false;
  const ProcessIdentity& copied = ledger.header().process;
  const absl::StatusOr<LedgerFile> own = InspectProcess(copied.pid).ledger;
  return own.ok() && own->file_id() != ledger.file_id() &&
         own->header().process.start_nanos == copied.start_nanos;
}

}  // namespace

ListedProcess ListingWithoutLedger(pid_t pid) {
  const std::string proc = ProcDirectory(pid);
  return {.pid = static_cast<uint64_t>(pid),
          .parent_pid = StatusNumber(pid, "PPid").value_or(0),
          .program = PlainText(ProgramNameOf(proc)),
          .live = true,
          .start_nanos = StartNanosOf(proc),
          .resident_bytes = ResidenceOf(proc).bytes};
}

ListedProcess ListingOf(const LedgerFile& ledger) {
  const pid_t running = ledger.running_pid();
  const bool live = ledger.live();
  return {.pid = ledger.pid(),
          .parent_pid = running != 0
                            ? StatusNumber(running, "PPid").value_or(0)
                            : std::max(ledger.header().process.parent_pid,
                                       ledger.header().descent().parent_pid),
          .program = ledger.program(),
          .live = live,
          .start_nanos = ledger.header().process.start_nanos,
          .resident_bytes = ledger.resident_bytes(),
          // A server keeps a ledger open from one request to the next.
          .header = ledger.PresentHeader(),
          .path = ledger.path(),
          .owner = ledger.owner().id,
          .is_copy = !live && IsCopyOfLiveLedger(ledger)};
}

std::string EndedBy(const ListedProcess& process) {
  if (process.live || process.is_copy) return "";
  if (!process.header) return "unknown";
  switch (process.header->ending) {
    case Ending::kDiscarded:
    case Ending::kExit:
      return "exit";
    case Ending::kImmediateExit:
      return "_exit";
    case Ending::kExec:
      return "exec";
    case Ending::kExitWithoutProfile:
      return "confined exit";
    case Ending::kOwnSignal:
      return "own signal";
    case Ending::kUntold:
      return "unknown";
    case Ending::kUnknown:
      break;
  }
  // Version 1 does not tell a kill from _exit or exec.
  return process.header->version == v1::kVersion ? "unknown" : "kill or crash";
}

Listing ListProfiled(const std::string& directory) {
  Listing listing;
  std::set<FileId> seen;
  // A ledger that cannot be read has only its path to be known by.
  std::set<std::string> reported;
  const auto add = [&](const std::string& path,
                       const absl::StatusOr<LedgerFile>& ledger) {
    if (ledger.ok()) {
      if (!ledger->header().is_discarded() &&
          seen.insert(ledger->file_id()).second) {
        listing.processes.push_back(ListingOf(*ledger));
      }
    } else if (!absl::IsNotFound(ledger.status()) &&
               !absl::IsFailedPrecondition(ledger.status())) {
      // Those two come from processes that are just ending or starting.
      if (reported.insert(path).second) {
        listing.problems.push_back(ledger.status());
      }
    }
  };
  // Without a descriptor, every directory would seem to be empty.
  const auto require_descriptor = [&] {
    const int error = File::Open("/", O_PATH).error();
    if (error == EMFILE || error == ENFILE)
      add("/", SystemError("cannot look for ledgers", error));
  };
  require_descriptor();
  std::vector<pid_t> without_ledger;
  for (const pid_t pid : ListProcesses()) {
    const Running running = InspectProcess(pid);
    if (running.state == Running::kProfiled ||
        absl::IsResourceExhausted(running.ledger.status())) {
      add(running.path, running.ledger);
    } else if (running.state == Running::kNoLedger && pid != getpid()) {
      without_ledger.push_back(pid);
    }
  }
  require_descriptor();
  ForEachLedgerIn(directory, add);
  // Asked again, or one that has taken its first sample since would show twice.
  for (const pid_t pid : without_ledger) {
    const Running running = InspectProcess(pid);
    if (running.state == Running::kNoLedger) {
      listing.processes.push_back(ListingWithoutLedger(pid));
    } else if (running.state == Running::kProfiled) {
      add(running.path, running.ledger);
    }
  }
  std::ranges::stable_sort(listing.processes, {},
                           [](const ListedProcess& process) {
                             return std::pair(!process.live, process.pid);
                           });
  return listing;
}

}  // namespace heapsift::cli
