// A reading with its findings: what answers, advice and reports are made from.

#ifndef HEAPSIFT_CLI_ANALYSIS_EXPLANATION_H_
#define HEAPSIFT_CLI_ANALYSIS_EXPLANATION_H_

#include <array>
#include <string>
#include <vector>

#include "cli/analysis/calls.h"
#include "cli/analysis/findings.h"
#include "cli/analysis/reading.h"

namespace heapsift::cli {

struct PartName {
  const char* key;    // In JSON.
  const char* title;  // In a table.
};

inline constexpr std::array<PartName, kPartCount> kPartNames = {{
    {"malloc_in_use", "blocks in use"},
    {"allocator_free", "the allocator's free memory"},
    {"mappings", "the program's own mappings"},
    {"thread_stacks", "thread stacks"},
    {"files", "files, code and static data"},
    {"shared", "shared memory"},
    {"profiler", "heapsift itself"},
    {"unexplained", "unexplained"},
}};

struct Explanation {
  // `reading` must outlive this.
  explicit Explanation(const Reading& reading);

  // The costliest finding of a part that holds something; null if none does.
  const Finding* LargestIn(Part part) const;
  // The sum of the findings of a part.
  double RequestedIn(Part part) const;
  // Fastest first, by what they cost.
  std::vector<const Finding*> Growing() const;
  // What all of those add to memory that cannot be dropped.
  double GrowthPerSecond() const;
  // At that pace. Empty if there is none, or no known limit.
  std::optional<double> SecondsToLimit() const;
  // The same, for one alone.
  std::optional<double> SecondsToLimit(const Finding& finding) const;
  // Largest first.
  std::vector<Part> RankedParts() const;

  const Reading& reading;
  const CallTable calls;
  const EvidenceIndex evidence;
  const LabelIndex labels;
  std::vector<Finding> findings;
};

// "glibc", or "the allocator" if it is unknown.
std::string AllocatorName(const Reading& reading);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_EXPLANATION_H_
