// Groups a snapshot's sites by name, and ranks the groups.

#ifndef HEAPSIFT_CLI_ANALYSIS_SITES_H_
#define HEAPSIFT_CLI_ANALYSIS_SITES_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/analysis/site_names.h"
#include "profiler/snapshot/difference.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// All of a snapshot's sites that have one name.
struct Site {
  SiteName frames;
  double bytes = 0;
};

struct SiteRanking {
  double total_bytes = 0;     // Of all sites, listed or not.
  std::vector<Site> largest;  // Largest first, none of zero bytes.
};

// Ranks by the bytes in one column.
SiteRanking RankSites(const Snapshot& snapshot, const SiteNames& names,
                      Amount Snapshot::Site::*column, size_t max_sites);

// The sites with more in use than at `baseline`, and by how much, most first.
// One stack's growth and another's shrinking cancel out if they share a name.
absl::StatusOr<std::vector<Site>> RankGrowth(const Snapshot& snapshot,
                                             const SiteNames& names,
                                             const Baseline& baseline);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_SITES_H_
