// Names each frame of a process once, however often its profile is read.

#ifndef HEAPSIFT_CLI_NAMES_NAME_CACHE_H_
#define HEAPSIFT_CLI_NAMES_NAME_CACHE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/names/symbolizer.h"

namespace heapsift::cli {

// Tells ledgers apart when a pid is reused or a process executes a new program.
// A header alone will not do, since another user can copy one.
using LedgerIdentity = std::tuple<FileId, uid_t, uint64_t, int64_t>;
LedgerIdentity IdentityOf(const LedgerFile& ledger);

// Thread-safe. A profile with no new frame never waits for the symbolizer.
class NameCache {
 public:
  using Names = std::shared_ptr<const FrameNames>;

  explicit NameCache(SymbolizerOptions options)
      : symbolizer_(std::move(options)) {}

  absl::StatusOr<Names> NameFrames(const LedgerFile& ledger,
                                   const Snapshot& snapshot) {
    return NameFrames(ledger, snapshot, snapshot.frames);
  }
  // Only some of the snapshot's frames.
  absl::StatusOr<Names> NameFrames(const LedgerFile& ledger,
                                   const Snapshot& snapshot,
                                   absl::Span<const Frame> frames);

  // As Symbolizer::NameAddresses.
  std::vector<std::string> NameAddresses(const LedgerFile& ledger,
                                         const Snapshot& snapshot,
                                         absl::Span<const uint64_t> addresses);

 private:
  struct Entry {
    Names names;
    uint64_t last_use = 0;
  };

  // Null if there is nothing for the ledger.
  Names Recall(const LedgerIdentity& ledger);
  void Remember(const LedgerIdentity& ledger, Names names);

  absl::Mutex symbolizer_mutex_;
  Symbolizer symbolizer_ ABSL_GUARDED_BY(symbolizer_mutex_);

  absl::Mutex entries_mutex_;
  std::map<LedgerIdentity, Entry> entries_ ABSL_GUARDED_BY(entries_mutex_);
  size_t frames_ ABSL_GUARDED_BY(entries_mutex_) = 0;
  uint64_t uses_ ABSL_GUARDED_BY(entries_mutex_) = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_NAMES_NAME_CACHE_H_
