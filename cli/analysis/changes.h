// Pairs the sites of two captures, and says how much of each pair's difference
// may be noise. Whatever compares captures starts here.

#ifndef HEAPSIFT_CLI_ANALYSIS_CHANGES_H_
#define HEAPSIFT_CLI_ANALYSIS_CHANGES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "cli/model/query.h"

namespace heapsift::cli {

// The sites of blocks that are the same, in the two captures.
struct Change {
  struct Side {
    Amount held;
    Amount allocated;
    double variance = 0;  // Of the bytes held.
    double block_size = 0;
    // The position of the row that holds most. Empty if there is none.
    std::optional<size_t> row;
  };

  // Of the difference in bytes held. Two looks at one process `share_samples`:
  // one that both have adds the same error to both, and so none to this.
  double Variance(bool share_samples) const;

  Side before;
  Side after;
};

// For two captures of the same ledgers, which number their sites.
uint64_t IdentityOfRecord(const Row& row);

// It keeps nothing of the capture, so a server can wait with it.
class EarlierSites {
 public:
  // Rows for which this is equal are the same.
  using Identity = absl::FunctionRef<uint64_t(const Row&)>;

  explicit EarlierSites(std::span<const Row> rows,
                        Identity identity = IdentityOfRecord);

  std::vector<Change> CompareWith(std::span<const Row> rows,
                                  Identity identity = IdentityOfRecord) &&;

 private:
  void Add(std::span<const Row> rows, Identity identity,
           Change::Side Change::*side);

  std::vector<Change> changes_;
  absl::flat_hash_map<uint64_t, uint32_t> positions_;  // By identity.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_CHANGES_H_
