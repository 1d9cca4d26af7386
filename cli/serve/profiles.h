// Makes the profiles and symbol lists that a server returns.

#ifndef HEAPSIFT_CLI_SERVE_PROFILES_H_
#define HEAPSIFT_CLI_SERVE_PROFILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cli/model/capture.h"
#include "cli/render/profile.h"
#include "cli/serve/allocation_counters.h"
#include "cli/serve/limits.h"
#include "cli/serve/processes.h"
#include "cli/serve/request.h"
#include "cli/sources/ledger_file.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

// Each ?seconds= request holds a thread while it waits.
inline constexpr int kMaxWaitingRequests = 32;

enum class ProfileKind { kHeap, kAllocs, kPeak };

// Thread-safe.
class Profiles {
 public:
  explicit Profiles(Processes& processes);

  // Text if `asked.debug` is set, and else a gzipped profile.proto.
  absl::StatusOr<std::string> Fetch(ProfileKind kind, const Parameters& asked);

  absl::StatusOr<std::string> FetchMappings(const Parameters& asked);

  // A line for each address that has a name. It cannot fail, since that would
  // fail the whole pprof run: an unknown process has no names.
  std::string Symbols(uint64_t pid, const std::vector<uint64_t>& addresses);

  Turns& page_turns() { return page_turns_; }

  // Fails the requests that are waiting, and any later ones that would.
  void StopWaiting();

 private:
  // Waits, and then gives what has changed since `earlier`.
  absl::StatusOr<std::string> FetchDifference(const LedgerFile& ledger,
                                              const Parameters& asked,
                                              Capture earlier, Turns::Turn turn,
                                              ProfileOptions options);
  absl::Status Wait(uint64_t seconds);

  Processes& processes_;
  NameCache names_;
  ScrapeHistory history_;
  Turns turns_{4};
  // Requests that wait for the pages must not fill all of those meanwhile.
  Turns mapping_turns_{1};
  // Readers of one process would undo each other's pauses.
  Turns page_turns_{1};

  absl::Mutex mutex_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  int waiting_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_PROFILES_H_
