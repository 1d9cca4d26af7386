// The findings of one query over a capture: what every answer is made from.

#ifndef HEAPSIFT_CLI_ANALYSIS_EXPLANATION_H_
#define HEAPSIFT_CLI_ANALYSIS_EXPLANATION_H_

#include <optional>
#include <vector>

#include "cli/analysis/findings.h"
#include "cli/analysis/growth.h"

namespace heapsift::cli {

// A site that holds less of the heap than this is not worth a note.
inline constexpr double kNotableShare = 1.0 / 20;

struct Explanation {
  // `capture` must outlive this.
  explicit Explanation(const Capture& capture, Query query = {});

  bool shows_peak() const { return query.figure == Figure::kAtPeak; }
  Calls CallsOf(const Finding& finding) const {
    return capture.stacks.CallsOf(finding.stack);
  }

  // The costliest finding of a part that holds something; null if none does.
  const Finding* LargestIn(Part part) const;
  // The sum of the findings of a part.
  double RequestedIn(Part part) const;
  double WeightOf(Part part) const;
  // Of the blocks in use, the resident bytes that are older than an attach.
  // Empty unless there was one, and the pages were read.
  std::optional<double> BytesBeforeAttach() const;
  // Fastest first, by what they cost.
  std::vector<const Finding*> Growing() const;
  // Of the whole: growing if RSS, the heap or any site is, and steady only if
  // RSS is.
  Verdict verdict() const;
  // How fast the memory that cannot be dropped grows: by the kernel's figures
  // if they show it, and else by the heap and the sites.
  double GrowthPerSecond() const;
  // Whether its processes may share enough pages since a fork for copies of
  // them to matter.
  bool MayCopyPages() const;
  // Whether watching the process for a moment would tell more.
  bool WantsWatch() const;
  // At that pace. Empty if there is none, or no known limit.
  std::optional<double> SecondsToLimit() const;
  // The same, for one alone.
  std::optional<double> SecondsToLimit(const Finding& finding) const;
  // Of the first process, if it was known until the end.
  std::optional<double> LastSeenRss() const;
  std::optional<double> PeakRss() const;
  // Largest first.
  std::vector<Part> RankedParts() const;

  const Capture& capture;
  const Query query;
  const std::vector<Row> rows;
  std::vector<Finding> findings;  // Only `growth` amends them, as it is made.
  const Growth growth;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_EXPLANATION_H_
