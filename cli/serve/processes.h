// The processes that a server offers.

#ifndef HEAPSIFT_CLI_SERVE_PROCESSES_H_
#define HEAPSIFT_CLI_SERVE_PROCESSES_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cli/sources/ledger_file.h"
#include "cli/sources/listing.h"

namespace heapsift::cli {

using SharedLedger = std::shared_ptr<const LedgerFile>;

// Thread-safe.
class Processes {
 public:
  // Offers `target`, a pid or a ledger, or every process if it is empty.
  Processes(std::string target, std::string directory)
      : target_(std::move(target)), directory_(std::move(directory)) {}

  bool offers_all() const { return target_.empty(); }

  // `pid` is 0 if the request names none.
  absl::StatusOr<SharedLedger> Find(uint64_t pid);

  // Fails rather than leave any out for want of descriptors or memory.
  absl::StatusOr<Listing> ListAll();
  // One entry for each pid, live ones first.
  absl::StatusOr<std::vector<ListedProcess>> List();

 private:
  absl::StatusOr<SharedLedger> OpenTarget();

  const std::string target_;
  const std::string directory_;
  // Each listing opens files, and there may be few descriptors. So there is one
  // at a time, which answers all who asked before it began.
  absl::Mutex listing_mutex_;
  std::atomic<uint64_t> listings_begun_ = 0;
  Listing listing_ ABSL_GUARDED_BY(listing_mutex_);
  absl::Mutex mutex_;
  // Held open, so that the target's last state outlives its file.
  SharedLedger target_ledger_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_PROCESSES_H_
