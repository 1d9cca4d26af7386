// Weighs what several scans have said of each sample.
//
// One scan that reaches a block shows that it is held. One that does not shows
// little, since the pointer may have moved from memory that was still to be
// read into memory that had been. So a block is lost only if
//
//   - at least two scans missed it, and none reached it;
//   - the last scan found few of its site's missing blocks after all;
//   - little of its site was found only in data that keeps being replaced;
//   - no unaligned bytes spell the address of its structure; and
//   - its structure is one of more than the threads' registers could hold.

#ifndef HEAPSIFT_CLI_HOLDERS_VERDICTS_H_
#define HEAPSIFT_CLI_HOLDERS_VERDICTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "cli/holders/trace.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

class Verdicts {
 public:
  // The samples must outlive this.
  explicit Verdicts(std::span<const Snapshot::Sample> samples)
      : samples_(samples), cases_(samples.size()) {}

  // `sightings` and `is_in_use` have an entry for each sample. The second is as
  // of the end of the scan.
  void Add(std::span<const Sighting> sightings,
           const std::vector<bool>& is_in_use);
  void NoteUnaligned(const absl::flat_hash_set<uint64_t>& heads);
  // Two scans of a process that is at work can miss the same table by chance,
  // so a third is worth its time.
  void NoteBusy() { is_busy_ = true; }

  // Whether another scan could change anything that matters.
  bool WantAnotherScan() const;
  // Of the structures that seem lost so far.
  absl::flat_hash_set<uint64_t> Heads() const;

  // One for each sample.
  std::vector<Holder> Conclude(size_t threads, bool has_unread_memory) const;

 private:
  struct Case {
    bool IsMissing() const {
      return !is_freed && best.holder.state == Holder::kLost;
    }

    Sighting best = {{.doubt = Holder::kFreed}};
    int misses = 0;
    bool is_freed = false;  // Before it had a holder.
    bool is_unaligned = false;
    bool is_late = false;  // It is counted in `replaced_`.
  };
  // Of the last scan, in bytes.
  struct Turn {
    bool IsSettled() const;

    double missing = 0;
    double found = 0;  // Of those that had been missing or doubtful.
  };

  bool IsInReplacedData(uint32_t site) const;
  void DoubtRegisters(size_t threads, std::vector<Holder>& holders) const;

  std::span<const Snapshot::Sample> samples_;
  std::vector<Case> cases_;
  std::map<uint32_t, Turn> turns_;  // By site.
  // By site: the bytes that were found only in data newer than a graph.
  std::map<uint32_t, double> replaced_;
  int scans_ = 0;
  bool is_busy_ = false;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_VERDICTS_H_
