#include "cli/commands/serve/processes.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "cli/ledgers/ledger_search.h"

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
    if (pid != 0) return Share(OpenLedgerOfPid(pid, directory_));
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

std::vector<SharedLedger> Processes::List() {
  std::vector<SharedLedger> ledgers;
  if (!offers_all()) {
    if (const auto target = OpenTarget(); target.ok()) {
      ledgers.push_back(*target);
    }
    return ledgers;
  }
  std::set<uint64_t> pids;
  LedgerList found = ListLedgers(directory_);
  for (LedgerFile& ledger : found.ledgers) {
    if (pids.insert(ledger.pid()).second) {
      ledgers.push_back(std::make_shared<const LedgerFile>(std::move(ledger)));
    }
  }
  return ledgers;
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
