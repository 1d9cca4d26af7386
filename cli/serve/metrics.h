// Gathers what /metrics reports. Alerts depend on it, so it waits behind no
// request for a profile.

#ifndef HEAPSIFT_CLI_SERVE_METRICS_H_
#define HEAPSIFT_CLI_SERVE_METRICS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/system.h"
#include "cli/render/listings.h"
#include "cli/serve/limits.h"
#include "cli/serve/processes.h"
#include "cli/sources/listing.h"
#include "cli/sources/readings.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

// Thread-safe.
class Metrics {
 public:
  using Clock = std::function<int64_t()>;  // In nanoseconds.

  // `page_turns` is shared with every other reader of a process's pages.
  Metrics(
      Processes& processes, Turns& page_turns,
      Clock now = [] { return ClockNanos(CLOCK_MONOTONIC); })
      : processes_(processes), page_turns_(page_turns), now_(std::move(now)) {}

  // Of one process, or of all if `pid` is 0.
  absl::StatusOr<std::string> Fetch(uint64_t pid);

 private:
  // A verdict takes the whole ledger to find, so it is kept for a while.
  struct Growth {
    int64_t expiry_nanos = 0;
    std::optional<double> bytes_per_second;
    std::optional<double> seconds_to_limit;
    Watcher watcher;
  };
  using Key = std::pair<uint64_t, int64_t>;  // A pid, and its start.

  Growth Recall(const ListedProcess& process);
  void Remember(const ListedProcess& process, const Growth& growth);
  Growth Judge(const ListedProcess& process, int64_t deadline);
  // The stalest first, until the deadline.
  void JudgeSome(const std::vector<WatchedProcess>& live, int64_t deadline);

  Processes& processes_;
  Turns& page_turns_;
  const Clock now_;
  // Scrapes that come together share one round of verdicts.
  Turns verdict_turns_{1};
  // Without what would keep a first scrape waiting.
  NameCache names_{{.dwarf = false, .counts_callers = false}};

  absl::Mutex mutex_;
  std::map<Key, Growth> growth_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_METRICS_H_
