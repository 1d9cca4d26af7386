// Makes a capture of a process, or of one and its descendants.
//
// A child's ledger repeats the samples and regions that it inherited, and those
// count once. Its totals of what was allocated include its parent's up to the
// fork. Only their sum is known exactly, and is taken off its sites in
// proportion.

#ifndef HEAPSIFT_CLI_SOURCES_PROCESS_CAPTURE_H_
#define HEAPSIFT_CLI_SOURCES_PROCESS_CAPTURE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/layout/pages.h"
#include "cli/model/capture.h"
#include "cli/sources/holders_source.h"
#include "cli/sources/ledger_file.h"
#include "cli/sources/listing.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

enum class Depth : uint8_t {
  kSites,    // The heap profile.
  kSamples,  // Also its samples, and the mappings and threads.
  kPages,    // Also what is resident.
};

// Takes in one process at a time, and so holds one descriptor at a time.
class CaptureBuilder {
 public:
  // `parents` has the pids of those that have children among the processes to
  // come. It is empty if only one comes.
  // `search` says whether the memory of one with older blocks may be scanned.
  CaptureBuilder(Depth depth, HolderSearch search, std::set<uint64_t> parents,
                 NameCache& names)
      : depth_(depth),
        parents_(std::move(parents)),
        names_(names),
        allowance_(search) {}

  // Parents must come first. `ledger` may be null.
  absl::Status Add(const ListedProcess& listed, const LedgerFile* ledger);
  // For a descendant whose ledger could not be added.
  void NoteUnread() { ++unread_; }

  // A large block moved between two of the reads that the accounts rest on.
  bool was_moving() const { return was_moving_; }

  absl::StatusOr<Capture> Finish() &&;

 private:
  // The frames that a process was the first to have, as it knows them and as
  // the capture does.
  struct NewFrames {
    NameCache::Names names;
    std::vector<Frame> own;
    std::vector<Frame> shared;
  };
  // By a site's id and its stack's hash.
  using Allocated = std::map<std::pair<uint64_t, uint64_t>, Amount>;

  bool is_tree() const { return !parents_.empty(); }
  std::shared_ptr<const Survey> SurveyIfNeeded(const ListedProcess& listed,
                                               const LedgerFile* ledger);
  void Measure(Snapshot& snapshot, Process& process);
  void DropInherited(Snapshot& snapshot);
  std::vector<Amount> DropInheritedTotals(Snapshot& snapshot);
  std::map<ModuleId, ModuleId> ShareModules(const Snapshot& snapshot);
  absl::Status ShareStacks(const LedgerFile& ledger, Snapshot& snapshot);
  void NoteObstacles();

  const Depth depth_;
  const std::set<uint64_t> parents_;
  NameCache& names_;
  ScanAllowance allowance_;
  Capture capture_;

  CountedPages counted_;
  // By address, size, birth and generation.
  std::set<std::tuple<uint64_t, uint64_t, int64_t, uint32_t>> blocks_;
  // By pid. Siblings whose parent is missing share that parent's entry.
  std::map<uint64_t, Allocated> allocated_;
  std::map<std::tuple<std::string, std::string, uint64_t>, ModuleId> modules_;
  std::set<Frame> frames_;
  std::vector<NewFrames> new_frames_;

  size_t unread_ = 0;
  size_t unmeasured_ = 0;
  absl::Status obstacle_;
  bool was_denied_memory_ = false;
  bool was_moving_ = false;
};

// Gives each of the sites, which `process` has taken from `snapshot`, its
// samples, regions and history.
void HandOutDetails(const Snapshot& snapshot, Process& process);

// The last step of making any capture: it indexes the labels, and describes the
// calls if they are for the analysis.
void CompleteStacks(Naming naming, Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_PROCESS_CAPTURE_H_
