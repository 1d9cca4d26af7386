// From what a command was pointed at to a capture: a process, one and its
// descendants, a ledger or a profile file.

#ifndef HEAPSIFT_CLI_SOURCES_SOURCE_H_
#define HEAPSIFT_CLI_SOURCES_SOURCE_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/model/capture.h"
#include "cli/sources/ledger_file.h"
#include "cli/sources/listing.h"
#include "cli/sources/process_capture.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

struct TargetOptions {
  // A pid, a program's name, or the path of a ledger or a profile.
  std::string target;
  bool tree = false;
  std::string ledger_dir;  // Empty for the default.
};

class Source {
 public:
  // Errors are as ledger_file.h describes. With `needs_ledger` unset, any
  // running process will do.
  static absl::StatusOr<Source> Open(const TargetOptions& options,
                                     bool needs_ledger = true);
  // `ledger` must outlive this.
  explicit Source(const LedgerFile& ledger)
      : ledger_(std::shared_ptr<void>(), &ledger) {}

  // Descendants are looked for afresh each time. A profile has only one depth.
  absl::StatusOr<Capture> Read(
      Depth depth, NameCache& names,
      HolderSearch search = HolderSearch::kNever) const;
  // To the depth kPages, with a note of any descendants that were left out. To
  // find those takes a look at every process.
  absl::StatusOr<Capture> ReadInFull(NameCache& names,
                                     HolderSearch search) const;

 private:
  Source() = default;
  ListedProcess Root() const;
  absl::Status AddDescendant(const ListedProcess& process,
                             CaptureBuilder& builder) const;

  TargetOptions options_;
  bool is_profile_ = false;
  pid_t pid_ = 0;  // If there is no ledger.
  std::optional<ListedProcess> lost_parent_;
  std::shared_ptr<const LedgerFile> ledger_;  // Of the first process.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_SOURCE_H_
