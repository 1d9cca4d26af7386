// Groups the sites of a reading by the line that a person would go to.

#ifndef HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_
#define HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/accounting/accounts.h"
#include "cli/analysis/calls.h"
#include "cli/analysis/evidence.h"
#include "cli/analysis/labels.h"
#include "cli/analysis/reading.h"
#include "cli/analysis/trend.h"

namespace heapsift::cli {

// For ranking, where the pages cannot be seen. Few threads use much of their
// stacks, and a file's pages can be dropped.
inline double LikelyResidentShare(Part part) {
  return part == kThreadStacks || part == kFiles ? 1.0 / 64 : 1;
}

// Sites of one kind that share their leading line and its nearest callers.
struct Finding {
  const Call& lead() const { return *calls[LeadOf(calls)]; }
  // What it costs, as well as that is known.
  double cost() const { return resident.value_or(requested); }
  // Requested for blocks, and else the cost.
  double bytes() const {
    return kind == SiteKind::kMalloc ? requested : cost();
  }
  // In resident bytes, as well as that is known.
  double CostPerSecond() const {
    if (!resident) return trend.bytes_per_second * LikelyResidentShare(part);
    const double filled = std::clamp(*resident, trend.filled_share * bytes(),
                                     std::max(bytes(), 1.0));
    return trend.bytes_per_second * *resident / std::max(filled, 1.0);
  }
  bool is_growing() const { return trend.verdict == Verdict::kGrowing; }
  // "Load (cache.cc:12) via zmalloc <- main", with callers while they fit.
  std::string Describe(size_t width) const;
  // "Load (cache.cc:12) via zmalloc".
  std::string DescribeLead() const;
  // The callers alone: "Serve <- main".
  std::string DescribeCallers() const;
  // "300 mappings".
  std::string DescribeCount() const;

  SiteKind kind = SiteKind::kMalloc;
  Part part = kMallocInUse;
  Calls calls;                // Of the largest site.
  bool is_cut = false;        // The unwinder could not finish that one.
  bool is_truncated = false;  // It was deeper than the limit.
  std::string label;  // Its value of the dividing label, if there is one.
  std::vector<uint32_t> sites;  // Positions in the snapshot.

  double requested = 0;  // Bytes of blocks in use, or of address space.
  std::optional<double> resident;
  double error = 0;  // Of `requested`: two standard deviations.
  double count = 0;
  uint64_t samples = 0;
  uint64_t unjoined_threads = 0;
  double allocated = 0;        // Ever, in bytes.
  Trend trend;                 // Its rate is in the unit of bytes().
  bool lacks_samples = false;  // Of the blocks that it counts.
  // It unites all callers of its line, since only their sum shows the trend.
  bool has_many_callers = false;
};

// The costliest comes first. Those with nothing in use are there too.
std::vector<Finding> GroupSites(const Reading& reading, const CallTable& table,
                                const EvidenceIndex& evidence,
                                const LabelIndex& labels);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_
