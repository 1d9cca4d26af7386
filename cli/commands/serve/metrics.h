// Prometheus's text format for the processes on offer.

#ifndef HEAPSIFT_CLI_COMMANDS_SERVE_METRICS_H_
#define HEAPSIFT_CLI_COMMANDS_SERVE_METRICS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cli/commands/serve/limits.h"
#include "cli/commands/serve/processes.h"
#include "cli/names/name_cache.h"

namespace heapsift::cli {

// Thread-safe.
class Metrics {
 public:
  Metrics(Processes& processes, Turns& turns);

  // Of one process, or of all if `pid` is 0.
  absl::StatusOr<std::string> Fetch(uint64_t pid);

 private:
  // A verdict takes the whole ledger to find, so it is kept for a while.
  struct Growth {
    int64_t expiry_nanos = 0;
    std::optional<double> bytes_per_second;
    std::optional<double> seconds_to_limit;
  };
  using Key = std::pair<uint64_t, int64_t>;  // A pid, and its start.

  Growth Recall(const ListedProcess& process);
  void Judge(const ListedProcess& process);
  // The stalest first, for as long as a scrape can wait.
  void JudgeSome(const std::vector<ListedProcess>& live);
  std::string FormatLive(const std::vector<ListedProcess>& live);

  Processes& processes_;
  Turns& turns_;
  // Without DWARF, which would keep a first scrape waiting.
  NameCache names_;
  absl::Mutex mutex_;
  std::map<Key, Growth> growth_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SERVE_METRICS_H_
