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
#include "cli/sources/ledger_search.h"
#include "cli/system/cgroup.h"
#include "cli/system/proc.h"
#include "cli/system/screen.h"

namespace heapsift::cli {
namespace {

// Of one that was not asked for. A first scan of so much takes a third of the
// time, which leaves enough to confirm what seems lost.
constexpr double kMostBytesToScan = 0x1p31;
constexpr std::chrono::seconds kLongestScan{10};
constexpr size_t kMostMemoryOfScan = 512 << 20;

bool HasSamplesToTrace(const Process& process) {
  return process.resident_bytes &&
         std::ranges::any_of(process.details, [](const SiteDetail& detail) {
           return !detail.samples.empty();
         });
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
  for (ScannedSample& scanned : samples) {
    const Snapshot::Sample& sample = scanned.sample;
    const auto detail = details.find(scanned.site_id);
    if (detail == details.end() || detail->second->samples.empty()) continue;
    const uint64_t first_own = process.header.process.first_generation;
    if (!is_root && sample.generation < first_own &&
        std::ranges::none_of(detail->second->samples, [&](const auto& kept) {
          return kept.generation < first_own;
        }))
      continue;
    const auto [position, is_new] =
        positions.emplace(std::move(scanned.holder), process.holders.size());
    if (is_new) process.holders.push_back(position->first);
    detail->second->held.push_back({position->second, BytesOf(sample),
                                    BlocksOf(sample),
                                    sample.first_birth_monotonic_nanos()});
  }
}

absl::Status ScanProcess(ScanBudget budget, NameCache& names, bool is_root,
                         Process& process) {
  const auto pid = static_cast<pid_t>(process.pid);
  const absl::StatusOr<LedgerFile> ledger = InspectProcess(pid).ledger;
  if (!ledger.ok()) return ledger.status();
  // Or it has executed another program meanwhile.
  if (ledger->header().process.start_nanos !=
      process.header.process.start_nanos)
    return absl::NotFoundError("it has ended");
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
        ScanForHolders(ScanTargetOf(*ledger, pid, names), budget);
    if (!samples.ok()) return samples.status();
    HandOut(*std::move(samples), is_root, process);
    return absl::OkStatus();
  } catch (const std::bad_alloc&) {
    return absl::UnavailableError("heapsift ran out of memory");
  }
}

Fact ObstacleOf(const absl::Status& status, const ScanBudget& budget,
                size_t spare) {
  if (absl::IsDeadlineExceeded(status) ||
      (absl::IsResourceExhausted(status) && budget.most_bytes < spare))
    return {FactId::kHoldersOverBudget};
  if (absl::IsResourceExhausted(status))
    return {FactId::kHoldersNeedMemory, {{"size", static_cast<double>(spare)}}};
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
  const size_t spare = processes.empty() ? 0 : SpareMemory();
  ScanBudget budget = {.most_bytes = spare};
  if (!is_asked) {
    budget.most_bytes = std::min(spare, kMostMemoryOfScan);
    budget.deadline = ScanBudget::Clock::now() + kLongestScan;
  }
  const bool was_denied =
      std::ranges::count(capture.obstacles, FactId::kMemoryDenied, &Fact::id) !=
      0;
  double bytes_left = kMostBytesToScan;
  std::map<FactId, Fact> obstacles;
  for (Process* process : processes) {
    const double bytes = AnonymousBytesOf(*process);
    absl::Status status = absl::DeadlineExceededError("");
    if (is_asked || (bytes <= bytes_left && budget.Check(0).ok())) {
      bytes_left -= bytes;
      status = ScanProcess(budget, names, process == &capture.root(), *process);
    }
    const bool is_guessed =
        std::ranges::count(process->holders, Holder::kNoBounds,
                           &Holder::doubt) != 0;
    if (status.ok()
            ? !is_guessed
            : absl::IsPermissionDenied(status) && was_denied && !is_asked)
      continue;
    const Fact fact = status.ok() ? Fact{FactId::kHoldersGuessed}
                                  : ObstacleOf(status, budget, spare);
    Fact& kept = obstacles.emplace(fact.id, fact).first->second;
    if (capture.processes.size() > 1) kept.pids.push_back(process->pid);
  }
  for (auto& [id, fact] : obstacles)
    capture.obstacles.push_back(std::move(fact));
  ShowProgress("");
}

}  // namespace heapsift::cli
