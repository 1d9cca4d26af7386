// Makes each stack's alloc_* a counter that never falls between two scrapes.
//
// Alloy subtracts from each stack what it last saw of it. But near its memory
// cap, a process moves the totals of idle stacks to [retired stacks], where
// they would be counted again, and starts such a stack afresh if it returns. So
// the server leaves with each stack whatever it has once served there.

#ifndef HEAPSIFT_CLI_SERVE_ALLOCATION_COUNTERS_H_
#define HEAPSIFT_CLI_SERVE_ALLOCATION_COUNTERS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "cli/model/capture.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

struct CounterLimits {
  // The first so many stacks are still shown once they have retired. Later ones
  // then drop out of the profile, and go on from their totals if they return.
  size_t shown_stacks = 50'000;
  // Those totals are forgotten when there are more than this.
  size_t hidden_stacks = 1'000'000;
};

// Those of one process.
class AllocationCounters {
 public:
  explicit AllocationCounters(CounterLimits limits = {}) : limits_(limits) {}

  // Counts what is new in `capture`, which is of one ledger and has no details.
  // Then puts the counters in place of what its sites have allocated.
  absl::Status Apply(Capture& capture);

  // Roughly what it takes.
  size_t bytes() const;

 private:
  // What Alloy tells samples apart by: their addresses and labels.
  using Key = uint64_t;
  using Labels = std::vector<std::pair<std::string, std::string>>;

  struct Counter {
    Amount total;
    bool is_shown = false;
    bool is_in_capture = false;
  };
  struct ShownStack {
    Key key;
    std::vector<Frame> frames;
    StackEnd end;
    uint32_t size_class;
    Labels labels;
  };

  // `keys` are those of `sites`, and the site at `missing` is for the rest.
  void Count(std::span<const Site> sites, std::span<const Key> keys,
             size_t missing);
  void AddRetiredStacks(Capture& capture) const;
  void ForgetHiddenStacks();

  CounterLimits limits_;
  absl::flat_hash_map<Key, Counter> counters_;
  Amount total_;  // Of all counters, forgotten ones included.
  absl::flat_hash_map<uint64_t, Amount> last_allocated_;  // By site id.
  std::vector<ShownStack> shown_;
  size_t shown_frames_ = 0;
  // Those of the last capture, and so of all in `shown_`.
  std::shared_ptr<const FrameNames> names_;
};

// Those of all processes that have been scraped lately. Thread-safe.
class ScrapeHistory {
 public:
  absl::Status Apply(const LedgerIdentity& ledger, Capture& capture);

 private:
  struct Entry {
    AllocationCounters counters;
    int64_t last_use_nanos = 0;
  };

  absl::Mutex mutex_;
  std::map<LedgerIdentity, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_ALLOCATION_COUNTERS_H_
