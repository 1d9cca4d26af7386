// Makes one snapshot of those of a process and its descendants.
//
// A child's ledger repeats the samples and regions that it inherited, and those
// count once. Its totals of what was allocated include its parent's up to the
// fork. Only their sum is known exactly, and is taken off the sites in
// proportion.

#ifndef HEAPSIFT_CLI_ANALYSIS_SNAPSHOT_MERGER_H_
#define HEAPSIFT_CLI_ANALYSIS_SNAPSHOT_MERGER_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

class SnapshotMerger {
 public:
  explicit SnapshotMerger(Snapshot& merged) : merged_(merged) {}

  struct NewFrame {
    Frame original;
    Frame merged;
  };

  // Parents must come first. Each site of `one` becomes a site, in order.
  // Returns the frames that no earlier process had.
  std::vector<NewFrame> Add(Snapshot& one);

 private:
  // Address, size, birth and generation.
  using Identity = std::tuple<uint64_t, uint64_t, int64_t, uint32_t>;

  // By a site's id and its stack's hash.
  using Allocated = std::map<std::pair<uint64_t, uint64_t>, Amount>;

  void DropInherited(Snapshot& one);
  void DropInheritedTotals(Snapshot& one);
  std::map<ModuleId, ModuleId> AddModules(const Snapshot& one);
  std::map<uint32_t, uint32_t> AddLabels(const Snapshot& one);
  void AddHeader(const LedgerHeader& header);
  void AddLastFailure(const Snapshot& one, size_t first_stack);

  Snapshot& merged_;
  bool is_first_ = true;
  std::set<Identity> blocks_;
  // By pid. Siblings whose parent is missing share that parent's entry.
  std::map<uint64_t, Allocated> allocated_;
  std::map<std::tuple<std::string, std::string, uint64_t>, ModuleId> modules_;
  std::set<Frame> frames_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_SNAPSHOT_MERGER_H_
