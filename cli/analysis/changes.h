// Matches the sites of two captures. Whatever compares them does it here.

#ifndef HEAPSIFT_CLI_ANALYSIS_CHANGES_H_
#define HEAPSIFT_CLI_ANALYSIS_CHANGES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// What makes two sites the same.
enum class Sameness : uint8_t {
  kRecord,     // Both captures are of one ledger, which numbers its sites.
  kFunctions,  // Those of their stacks, since the builds may differ.
};

// The sites of blocks that are the same, in the two captures.
struct Change {
  struct Side {
    Amount held;
    Amount allocated;
    // The position of the row that holds most. Empty if there is none.
    std::optional<size_t> row;
  };

  Side before;
  Side after;
  double variance = 0;  // Of the difference in what is held.
};

// It keeps nothing of the capture, so a server can wait with it.
class EarlierSites {
 public:
  EarlierSites(const Capture& capture, std::span<const Row> rows,
               Sameness sameness);

  std::vector<Change> CompareWith(const Capture& capture,
                                  std::span<const Row> rows) &&;

 private:
  void Add(const Capture& capture, std::span<const Row> rows,
           Change::Side Change::*side);

  Sameness sameness_;
  std::vector<Change> changes_;
  absl::flat_hash_map<uint64_t, uint32_t> positions_;  // By identity.
};

// The changes that share a leading function and its callers.
struct ChangedLine {
  double difference() const { return after - before; }

  Lead lead;
  double before = 0;
  double after = 0;
  double variance = 0;
};

// Largest first, and only those that differ. `changes` are between the two's
// rows.
std::vector<ChangedLine> GroupChanges(std::span<const Change> changes,
                                      const Explanation& earlier,
                                      const Explanation& later);

// The stack that stands for a change.
Calls CallsOf(const Change& change, const Explanation& earlier,
              const Explanation& later);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_CHANGES_H_
