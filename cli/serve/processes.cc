#include "cli/serve/processes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "cli/sources/ledger_search.h"

namespace heapsift::cli {
namespace {

absl::StatusOr<SharedLedger> Share(absl::StatusOr<LedgerFile> ledger) {
  if (!ledger.ok()) return ledger.status();
  return std::make_shared<const LedgerFile>(*std::move(ledger));
}

// Once a process has ended, any user can leave a file that claims its pid.
bool IsSuccessorOf(const LedgerFile& next, const LedgerFile& previous) {
  return next.live() &&
         (next.owner().id == previous.owner().id ||
          (next.running_pid() != 0 && next.pid() == previous.pid()));
}

}  // namespace

absl::StatusOr<SharedLedger> Processes::Find(uint64_t pid) {
  if (offers_all()) {
    if (pid != 0) {
      // Scrapers ask for every process, so the directory is not read for each.
      Running running = InspectProcess(pid);
      return Share(running.ledger.ok() ? std::move(running.ledger)
                                       : OpenLedgerOfPid(pid, directory_));
    }
    return absl::InvalidArgumentError(
        "add ?pid=PID: this server offers every profiled process, and "
        "/debug/pprof/ lists them");
  }
  absl::StatusOr<SharedLedger> ledger = OpenTarget();
  if (ledger.ok() && pid != 0 && pid != (*ledger)->pid()) {
    return absl::NotFoundError(
        absl::StrCat("this server offers only pid ", (*ledger)->pid()));
  }
  return ledger;
}

absl::StatusOr<Listing> Processes::ListAll() {
  if (!offers_all()) {
    const absl::StatusOr<SharedLedger> target = OpenTarget();
    if (!target.ok()) return Listing{{}, {target.status()}};
    return Listing{{ListingOf(**target)}, {}};
  }
  const uint64_t begun_earlier = listings_begun_;
  const absl::MutexLock lock(&listing_mutex_);
  if (listings_begun_ == begun_earlier) {
    ++listings_begun_;
    listing_ = ListProfiled(directory_);
  }
  const auto shortage =
      std::ranges::find_if(listing_.problems, absl::IsResourceExhausted);
  if (shortage == listing_.problems.end()) return listing_;
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot list every process: ", shortage->message()));
}

absl::StatusOr<std::vector<ListedProcess>> Processes::List() {
  absl::StatusOr<Listing> found = ListAll();
  if (!found.ok()) return found.status();
  std::vector<ListedProcess> processes;
  std::set<uint64_t> pids;
  for (ListedProcess& process : found->processes) {
    if (pids.insert(process.pid).second)
      processes.push_back(std::move(process));
  }
  return processes;
}

absl::StatusOr<SharedLedger> Processes::OpenTarget() {
  const absl::MutexLock lock(&mutex_);
  if (target_ledger_ != nullptr && target_ledger_->live()) {
    return target_ledger_;
  }
  // A process that executes another program starts a new ledger.
  absl::StatusOr<SharedLedger> opened = Share(OpenLedger(target_, directory_));
  if (opened.ok() &&
      (target_ledger_ == nullptr || IsSuccessorOf(**opened, *target_ledger_))) {
    target_ledger_ = *opened;
  }
  if (target_ledger_ == nullptr) return opened;
  return target_ledger_;
}

}  // namespace heapsift::cli
