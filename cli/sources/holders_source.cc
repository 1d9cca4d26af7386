#include "cli/sources/holders_source.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <new>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "cli/layout/survey.h"
#include "cli/sources/ledger_search.h"
#include "cli/sources/older_blocks.h"
#include "cli/system/cgroup.h"
#include "cli/system/proc.h"
#include "cli/system/screen.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Of one that was not asked for. A first scan of so much takes a third of the
// time, which leaves enough to confirm what seems lost.
constexpr double kMostBytesToScan = 0x1p31;
constexpr std::chrono::seconds kLongestScan{10};
constexpr size_t kMostMemoryOfScan = 512 << 20;

// No ledger has a site with this id.
constexpr uint64_t kSiteOfPicks = UINT64_MAX;

// Only glibc's cached blocks can be told from lost ones by themselves. With a
// ledger, its samples matter more once they stand for most of the heap.
bool HasPicksToTrace(const Process& process) {
  return process.survey != nullptr && process.accounts &&
         process.header.host.allocator == AllocatorKind::kGlibc &&
         2 * static_cast<double>(process.header.totals.live_bytes) <
             process.accounts->parts[kMallocInUse];
}

bool HasSamplesToTrace(const Process& process) {
  return process.resident_bytes &&
         (HasPicksToTrace(process) ||
          std::ranges::any_of(process.details, [](const SiteDetail& detail) {
            return !detail.samples.empty();
          }));
}

// Adds the picks that are still in use, as the samples of one more site.
absl::Status AddPicks(const Process& process, Snapshot& snapshot) {
  const absl::StatusOr<ProcessImage> image =
      ImageWithMemory(static_cast<pid_t>(process.pid));
  if (!image.ok()) return image.status();
  std::vector<Snapshot::Sample> picks = process.survey->picks;
  DropBinned(*image, process.survey->glibc_heaps, picks);
  for (Snapshot::Sample& pick : picks) pick.site = snapshot.sites.size();
  snapshot.sites.push_back({.id = kSiteOfPicks});
  snapshot.samples.Append(picks);
  return snapshot.failed() ? OutOfMemory() : absl::OkStatus();
}

double AnonymousBytesOf(const Process& process) {
  return process.readings.empty() ? *process.resident_bytes
                                  : process.readings.back().held;
}

// In a tree, what a child has inherited is counted in its parent.
void HandOut(std::vector<ScannedSample> samples, bool is_root,
             Process& process) {
  std::unordered_map<uint64_t, SiteDetail*> details;
  for (size_t i = 0; i < process.sites.size(); ++i)
    details[process.sites[i].id] = &process.details[i];
  std::map<Holder, uint32_t> positions;
  const auto held = [&](ScannedSample& scanned) -> HeldSample {
    const auto [position, is_new] =
        positions.emplace(std::move(scanned.holder), process.holders.size());
    if (is_new) process.holders.push_back(position->first);
    return {position->second, BytesOf(scanned.sample), BlocksOf(scanned.sample),
            scanned.sample.first_birth_monotonic_nanos()};
  };
  for (ScannedSample& scanned : samples) {
    const Snapshot::Sample& sample = scanned.sample;
    if (scanned.site_id == kSiteOfPicks)
      process.held_picks.push_back(held(scanned));
    const auto detail = details.find(scanned.site_id);
    if (detail == details.end() || detail->second->samples.empty()) continue;
    const uint64_t first_own = process.header.process.first_generation;
    if (!is_root && sample.generation < first_own &&
        std::ranges::none_of(detail->second->samples, [&](const auto& kept) {
          return kept.generation < first_own;
        }))
      continue;
    detail->second->held.push_back(held(scanned));
  }
}

ScanTarget ScanTargetWithoutLedger(const Process& process, NameCache& names) {
  const auto pid = static_cast<pid_t>(process.pid);
  const User user = {
      static_cast<uid_t>(StatusNumber(pid, "Uid").value_or(geteuid())),
      static_cast<gid_t>(StatusNumber(pid, "Gid").value_or(getegid()))};
  return {pid,
          [&process](Snapshot& snapshot) {
            snapshot.header = process.header;
            return absl::OkStatus();
          },
          [&names, pid, user](const LoadedModule& module) {
            return names.FilesOf({pid, user}, module.record, module.path);
          },
          names.uses_dwarf()};
}

absl::Status ScanProcess(ScanBudget budget, NameCache& names, bool is_root,
                         Process& process) {
  const auto pid = static_cast<pid_t>(process.pid);
  const absl::StatusOr<LedgerFile> ledger = InspectProcess(pid).ledger;
  if (process.has_ledger() && !ledger.ok()) return ledger.status();
  // Or it has executed another program meanwhile.
  if (process.has_ledger() && ledger->header().process.start_nanos !=
                                  process.header.process.start_nanos)
    return absl::NotFoundError("it has ended");
  ScanTarget target = process.has_ledger()
                          ? ScanTargetOf(*ledger, pid, names)
                          : ScanTargetWithoutLedger(process, names);
  if (process.survey != nullptr) {
    target.take_snapshot = [&,
                            take = target.take_snapshot](Snapshot& snapshot) {
      const absl::Status status = take(snapshot);
      DropUnseenFrees(*process.survey, snapshot);
      return status.ok() && HasPicksToTrace(process)
                 ? AddPicks(process, snapshot)
                 : status;
    };
  }
  int shown = -1;
  budget.progress = [&](int scan, double share) {
    const auto percent = static_cast<int>(100 * share);
    if (std::exchange(shown, percent) == percent) return;
    ShowProgress(absl::StrFormat("looking for holders in pid %d: scan %d, %d%%",
                                 pid, scan, percent));
  };
  // Under a limit on our address space, the rest of the answer still stands.
  try {
    absl::StatusOr<std::vector<ScannedSample>> samples =
        ScanForHolders(target, budget);
    if (!samples.ok()) return samples.status();
    HandOut(*std::move(samples), is_root, process);
    return absl::OkStatus();
  } catch (const std::bad_alloc&) {
    return absl::UnavailableError("heapsift ran out of memory");
  }
}

Fact ObstacleOf(const absl::Status& status, const ScanAllowance& allowance) {
  if (absl::IsDeadlineExceeded(status) ||
      (absl::IsResourceExhausted(status) && allowance.has_own_limit()))
    return {FactId::kHoldersOverBudget};
  if (absl::IsResourceExhausted(status))
    return {FactId::kHoldersNeedMemory,
            {{"size", static_cast<double>(allowance.budget().most_bytes)}}};
  return {FactId::kHoldersUnread, {{"error", std::string(status.message())}}};
}

}  // namespace

size_t SpareMemory() {
  KeyedNumbers machine = ReadKeyedNumbers("/proc/meminfo");
  uint64_t room = machine.contains("MemAvailable") ? machine["MemAvailable"]
                                                   : machine["MemFree"];
  if (const absl::StatusOr<CgroupUse> cgroup = ReadCgroupOf(getpid());
      cgroup.ok() && cgroup->limit)
    room = std::min(room, cgroup->Room());
  return room / 2;
}

ScanAllowance::ScanAllowance(HolderSearch search)
    : search_(search), bytes_left_(kMostBytesToScan) {
  if (search == HolderSearch::kNever) return;
  budget_.most_bytes = SpareMemory();
  if (search == HolderSearch::kAlways) return;
  has_own_limit_ = kMostMemoryOfScan < budget_.most_bytes;
  budget_.most_bytes = std::min(budget_.most_bytes, kMostMemoryOfScan);
  budget_.deadline = ScanBudget::Clock::now() + kLongestScan;
}

bool ScanAllowance::Take(double bytes) {
  if (search_ != HolderSearch::kIfQuick)
    return search_ == HolderSearch::kAlways;
  if (bytes > bytes_left_ || !budget_.Check(0).ok()) return false;
  bytes_left_ -= bytes;
  return true;
}

ScanTarget ScanTargetOf(const LedgerFile& ledger, pid_t pid, NameCache& names) {
  return {
      pid,
      [&ledger](Snapshot& snapshot) {
        return ledger.TakeSnapshot(snapshot,
                                   {.samples = true, .regions = true});
      },
      [&ledger, &names, pid](const LoadedModule& module) {
        return names.FilesOf({pid, ledger.owner()}, module.record, module.path);
      },
      names.uses_dwarf()};
}

void AddHolders(HolderSearch search, NameCache& names, Capture& capture) {
  if (search == HolderSearch::kNever) return;
  const bool is_asked = search == HolderSearch::kAlways;
  if (is_asked && std::ranges::none_of(capture.processes, &Process::live))
    capture.obstacles.push_back({FactId::kHoldersNeedLife});
  std::vector<Process*> processes;
  for (Process& process : capture.processes) {
    if (HasSamplesToTrace(process)) processes.push_back(&process);
  }
  // Those come first whose heaps are most of the answer.
  std::ranges::stable_sort(processes, std::greater(), [](const Process* one) {
    return one->header.totals.live_bytes;
  });
  ScanAllowance allowance(search);
  const bool was_denied =
      std::ranges::count(capture.obstacles, FactId::kMemoryDenied, &Fact::id) !=
      0;
  std::map<FactId, Fact> obstacles;
  for (Process* process : processes) {
    const absl::Status status =
        allowance.Take(AnonymousBytesOf(*process))
            ? ScanProcess(allowance.budget(), names, process == &capture.root(),
                          *process)
            : absl::DeadlineExceededError("");
    const bool is_guessed =
        std::ranges::count(process->holders, Holder::kNoBounds,
                           &Holder::doubt) != 0;
    if (status.ok()
            ? !is_guessed
            : absl::IsPermissionDenied(status) && was_denied && !is_asked)
      continue;
    const Fact fact = status.ok() ? Fact{FactId::kHoldersGuessed}
                                  : ObstacleOf(status, allowance);
    Fact& kept = obstacles.emplace(fact.id, fact).first->second;
    if (capture.processes.size() > 1) kept.pids.push_back(process->pid);
  }
  for (auto& [id, fact] : obstacles)
    capture.obstacles.push_back(std::move(fact));
  ShowProgress("");
}

}  // namespace heapsift::cli
