#include "cli/serve/metrics.h"

#include <algorithm>
#include <cstddef>

#include "cli/analysis/explanation.h"
#include "cli/sources/process_capture.h"
#include "cli/sources/source.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostProcesses = 2000;
constexpr int64_t kVerdictLifetime = 5 * kNanosPerSecond;
// That of one whose sites alone grow takes a look at all of its pages.
constexpr int64_t kGrowthLifetime = 60 * kNanosPerSecond;
// From a request's arrival, its waits included. No verdict is begun after that.
constexpr int64_t kTimeForVerdicts = kNanosPerSecond;

}  // namespace

Metrics::Growth Metrics::Recall(const ListedProcess& process) {
  const absl::MutexLock lock(&mutex_);
  const auto found = growth_.find({process.pid, process.start_nanos});
  return found != growth_.end() ? found->second : Growth();
}

void Metrics::Remember(const ListedProcess& process, const Growth& growth) {
  const absl::MutexLock lock(&mutex_);
  growth_[{process.pid, process.start_nanos}] = growth;
  if (growth_.size() <= 2 * kMostProcesses) return;
  growth_.erase(std::ranges::min_element(
      growth_, {}, [](const auto& one) { return one.second.expiry_nanos; }));
}

Metrics::Growth Metrics::Judge(const ListedProcess& process, int64_t deadline) {
  Growth growth = {now_() + kVerdictLifetime, {}, {}, Recall(process).watcher};
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(process.pid);
  if (!ledger.ok()) return growth;
  // Returns whether only sites show growth.
  const auto judge = [&](Depth depth) {
    absl::StatusOr<Capture> capture = Source(**ledger).Read(depth, names_);
    if (!capture.ok()) return false;
    growth.watcher.Complete(*capture);
    if (depth != Depth::kPages) growth.watcher.Remember(*capture);
    const Explanation explanation(*capture);
    const bool is_in_kernel = explanation.growth.held.is_growing();
    if (capture->root().is_paused() && !is_in_kernel) return false;
    growth.bytes_per_second = explanation.GrowthPerSecond();
    growth.seconds_to_limit = explanation.SecondsToLimit();
    return !is_in_kernel && explanation.verdict() == Verdict::kGrowing;
  };
  if (!judge(Depth::kSamples)) return growth;
  // Only pages show how much of that is resident. Without a turn at them, the
  // figure of an earlier look is the better one.
  const Turns::Turn turn =
      page_turns_.TakeNext(absl::Nanoseconds(deadline - now_()));
  if (turn == nullptr) {
    Growth earlier = Recall(process);
    earlier.watcher = growth.watcher;
    earlier.expiry_nanos = growth.expiry_nanos;  // Others get their turn.
    return earlier.bytes_per_second > 0 ? earlier : growth;
  }
  if (judge(Depth::kPages)) growth.expiry_nanos = now_() + kGrowthLifetime;
  return growth;
}

void Metrics::JudgeSome(const std::vector<WatchedProcess>& live,
                        int64_t deadline) {
  const Turns::Turn turn =
      verdict_turns_.TakeNext(absl::Nanoseconds(deadline - now_()));
  if (turn == nullptr) return;
  const int64_t start = now_();
  std::multimap<int64_t, const ListedProcess*> by_age;
  for (const WatchedProcess& one : live)
    by_age.emplace(Recall(one.process).expiry_nanos, &one.process);
  for (const auto& [expiry, process] : by_age) {
    if (expiry > start) return;
    Remember(*process, Judge(*process, deadline));
    if (now_() > deadline) return;
  }
}

absl::StatusOr<std::string> Metrics::Fetch(uint64_t pid) {
  const int64_t deadline = now_() + kTimeForVerdicts;
  absl::StatusOr<Listing> listing;
  if (pid == 0) {
    listing = processes_.ListAll();
  } else if (const absl::StatusOr<SharedLedger> ledger = processes_.Find(pid);
             ledger.ok()) {
    listing = Listing{{ListingOf(**ledger)}, {}};
  } else {
    return ledger.status();
  }
  if (!listing.ok()) return listing.status();
  std::vector<WatchedProcess> live;
  for (const ListedProcess& process : listing->processes) {
    // They come in order. Ledgers of other namespaces can repeat a pid.
    if (process.live && process.header &&
        (live.empty() || live.back().process.pid != process.pid))
      live.push_back({process});
  }
  const size_t found = live.size();
  std::ranges::stable_sort(live, std::greater(), [](const WatchedProcess& one) {
    return one.process.totals().live_bytes;
  });
  live.resize(std::min(found, kMostProcesses));
  JudgeSome(live, deadline);
  for (WatchedProcess& one : live) {
    const Growth growth = Recall(one.process);
    one.growth_per_second = growth.bytes_per_second;
    one.seconds_to_limit = growth.seconds_to_limit;
  }
  return FormatMetrics(live, listing->processes) +
         (pid == 0
              ? FormatOmissions(found - live.size(), listing->problems.size())
              : "");
}

}  // namespace heapsift::cli
