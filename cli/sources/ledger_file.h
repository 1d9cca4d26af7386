// Reads the ledger of another process. A ledger is untrusted input.
//
// Each error's message is a whole sentence for the user. Its code is NotFound
// (no such process or file), PermissionDenied, FailedPrecondition (a process
// with no ledger), Unimplemented (a newer format), DataLoss (not a ledger,
// truncated or corrupt), Aborted (several users claim the pid) or
// ResourceExhausted.

#ifndef HEAPSIFT_CLI_SOURCES_LEDGER_FILE_H_
#define HEAPSIFT_CLI_SOURCES_LEDGER_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "cli/model/memory.h"
#include "cli/symbols/symbolizer.h"
#include "cli/system/proc.h"
#include "cli/system/users.h"
#include "profiler/snapshot/record_parser.h"
#include "profiler/snapshot/snapshot.h"
#include "profiler/snapshot/take_snapshot.h"

namespace heapsift::cli {

using FileId = std::pair<dev_t, ino_t>;

// An open ledger. It stays readable after its process has died or its file has
// been removed. Const methods are thread-safe.
class LedgerFile {
 public:
  // Checks the header of `file`. `mapped_by` is the process that maps it, in
  // our pid namespace, or 0 if none is known to.
  static absl::StatusOr<LedgerFile> Adopt(File file, std::string path,
                                          pid_t mapped_by);

  bool Is(const Area& area) const { return IsMappedFile(file_, area); }
  void set_mapped_by(pid_t pid) { mapped_by_ = pid; }

  // As its process, or else the user, names it.
  const std::string& path() const { return path_; }
  // As it was on opening; a snapshot has a newer one.
  const LedgerHeader& header() const { return header_; }
  // As it is now, or else that one.
  LedgerHeader PresentHeader() const;
  // Plain text.
  std::string program() const;
  // As we see it if the process was found running, and else as it saw itself.
  uint64_t pid() const;
  // Unlike the name and the header, these two cannot be forged.
  const User& owner() const { return owner_; }
  FileId file_id() const { return file_id_; }
  LedgerIdentity identity() const;

  // These three ask afresh at each call.
  bool live() const;
  // 0 if unknown, as for a dead process.
  uint64_t resident_bytes() const;
  // 0 if the process is dead or cannot be seen from here.
  pid_t running_pid() const {
    return mapped_by_ != 0 && live() ? mapped_by_ : 0;
  }

  Host host() const { return {running_pid(), owner_}; }

  // "Now" on the process's monotonic clock. For a dead process it is the time
  // of its ending, or else of the last sample in `header`.
  int64_t MonotonicNow(const LedgerHeader& header) const;

  absl::Status TakeSnapshot(Snapshot& snapshot, SnapshotScope scope = {}) const;

  // Asks a live process for a new sampling interval; 0 pauses.
  absl::Status SetInterval(uint64_t sample_bytes) const;

 private:
  LedgerFile() = default;

  File file_;
  std::string path_;
  LedgerHeader header_{};
  User owner_;
  FileId file_id_;
  pid_t mapped_by_ = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_LEDGER_FILE_H_
