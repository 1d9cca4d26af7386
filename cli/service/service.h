// Reads what a command was pointed at: one process, or one and its descendants.

#ifndef HEAPSIFT_CLI_SERVICE_SERVICE_H_
#define HEAPSIFT_CLI_SERVICE_SERVICE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/analysis/reading.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/ledgers/listing.h"
#include "cli/names/name_cache.h"

namespace heapsift::cli {

struct TargetOptions {
  std::string target;  // A pid, the path of a ledger, or a program's name.
  bool tree = false;
  std::string ledger_dir;  // Empty for the default.
  bool no_dwarf = false;
  DebugSearch search;
  std::vector<std::string> labels;  // KEY=VALUE; a site must have them all.
  std::string by_label;             // The key that divides sites, if any.
};

// It shows its progress and its warnings on stderr.
SymbolizerOptions NamingFor(const TargetOptions& options);

// For a profile file, which may be another than the target.
absl::StatusOr<Reading> ReadProfileFile(const std::string& path,
                                        const TargetOptions& options);

// As they would be typed, for a command that we suggest.
std::string AsArguments(const TargetOptions& options);

bool IsProfileFile(const std::string& target);

enum class Depth : uint8_t {
  kSites,    // The heap profile.
  kSamples,  // Also its samples, and the mappings and threads.
  kPages,    // Also what is resident.
};

class Service {
 public:
  // Errors are as ledger_file.h describes. With `needs_ledger` unset, a running
  // process that has taken no sample will do.
  static absl::StatusOr<Service> Open(const TargetOptions& options,
                                      bool needs_ledger = true);
  explicit Service(std::shared_ptr<const LedgerFile> ledger);

  // Descendants are looked for afresh each time.
  absl::StatusOr<Reading> Read(Depth depth, NameCache& names) const;

  // To the depth kSamples, or kPages if something grows: only pages show how
  // much of that is resident.
  absl::StatusOr<Reading> ReadGrowth(NameCache& names) const;

  // To the depth kPages, with a note of any descendants that were left out. To
  // find those takes a look at every process.
  absl::StatusOr<Reading> ReadInFull(NameCache& names) const;

  // Of the first process; null if it has none.
  const LedgerFile* ledger() const { return ledger_.get(); }

 private:
  Service() = default;

  absl::StatusOr<Reading> ReadOnce(Depth depth, NameCache& names) const;

  TargetOptions options_;
  pid_t pid_ = 0;  // If there is no ledger.
  std::optional<ListedProcess> lost_parent_;
  std::shared_ptr<const LedgerFile> ledger_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVICE_SERVICE_H_
