// Groups the sites that a query has chosen by the line that a person would go
// to, and judges each group.

#ifndef HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_
#define HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/analysis/lead.h"
#include "cli/analysis/ruby.h"
#include "cli/analysis/trend.h"
#include "cli/model/query.h"

namespace heapsift::cli {

// For ranking, where the pages cannot be seen. Few threads use much of their
// stacks, and a file's pages can be dropped.
inline double LikelyResidentShare(Part part) {
  return part == kThreadStacks || part == kFiles ? 1.0 / 64 : 1;
}

// Sites of one kind that share their leading line and its nearest callers.
struct Finding {
  // What keeps it from having a verdict, whatever its samples say.
  enum Hindrance : uint8_t {
    kNone,
    kPaused,
    kLacksSamples,
    // It rises, at the rate of its trend, but perhaps only as blocks from
    // before an attach go.
    kMayReplace,
  };

  // What it costs, as well as that is known.
  double cost() const { return resident.value_or(requested); }
  // For ranking within a part. Where the pages cannot be seen, a reserve counts
  // for as little as a stack does.
  double weight() const {
    return ruby_memory == RubyMemory::kReserve && !resident
               ? requested * LikelyResidentShare(kThreadStacks)
               : cost();
  }
  // Requested for blocks, and else the cost.
  double bytes() const {
    return kind == SiteKind::kMalloc ? requested : cost();
  }
  // In resident bytes, as well as that is known.
  double CostPerSecond() const;
  // Its trend in the unit of cost().
  Trend TrendOfCost() const;
  // In the unit of bytes(). Without a history, all that it holds may have been
  // gained.
  double LikelyGain() const;
  bool is_growing() const { return trend.is_growing(); }
  bool is_steady() const { return trend.is_steady(); }
  // Whether that is why it has no verdict.
  bool HasTooFewSamples() const;
  // Whether it has also risen by more than their noise.
  bool MayBeGrowing() const {
    return HasTooFewSamples() && trend.bytes_per_second > trend.error;
  }
  // The sample interval that would give it a verdict. 0 if it has enough.
  uint64_t WantedInterval() const;

  SiteKind kind = SiteKind::kMalloc;
  Part part = kMallocInUse;
  RubyMemory ruby_memory = RubyMemory::kNone;
  std::string label;  // Its value of the dividing label, if there is one.
  std::vector<Row> rows;
  uint32_t stack = 0;  // Of the largest of those.
  Lead lead;           // Of that stack.

  double requested = 0;  // Bytes of blocks, or of address space.
  std::optional<double> resident;
  double error = 0;  // Of `requested`: two standard deviations.
  double count = 0;
  uint64_t samples = 0;
  uint64_t unjoined_threads = 0;
  double allocated = 0;        // Ever, in bytes.
  double fall_since_peak = 0;  // In bytes, since the heap's peak.

  Trend trend;  // Its rate is in the unit of bytes().
  Hindrance hindrance = kNone;
  // It grows by touching what it already has, at the rate of its trend.
  bool is_being_touched = false;
  // It unites the callers of its line, since the growth is not that of one.
  bool has_many_callers = false;
};

inline auto CountMayReplace(std::span<const Finding> findings) {
  return std::ranges::count(findings, Finding::kMayReplace,
                            &Finding::hindrance);
}

// Of what a row holds.
double VarianceOf(const Capture& capture, const Query& query, const Row& row);

// The costliest comes first. Those with nothing in use are there too.
std::vector<Finding> GroupSites(const Capture& capture, const Query& query,
                                std::span<const Row> rows);

// One finding for each leading line of the blocks, whatever its callers, and in
// no order. Its stack is the one that has allocated most, by `unit`.
std::vector<Finding> GroupByLine(const Capture& capture, const Query& query,
                                 std::span<const Row> rows,
                                 int64_t Amount::*unit);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_
