// Groups the sites of a reading by the line that a person would go to.

#ifndef HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_
#define HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/accounting/accounts.h"
#include "cli/analysis/calls.h"
#include "cli/analysis/reading.h"

namespace heapsift::cli {

// Sites of one kind that share their leading line and its nearest callers.
struct Finding {
  const Call& lead() const { return *calls[LeadOf(calls)]; }
  // What it costs, as well as that is known.
  double cost() const { return resident.value_or(requested); }
  // "Load (cache.cc:12) via zmalloc <- main", with callers while they fit.
  std::string Describe(size_t width) const;
  // "300 mappings".
  std::string DescribeCount() const;

  SiteKind kind = SiteKind::kMalloc;
  Part part = kMallocInUse;
  Calls calls;                  // Of the largest site.
  std::vector<uint32_t> sites;  // Positions in the snapshot.

  double requested = 0;  // Bytes of blocks in use, or of address space.
  std::optional<double> resident;
  double error = 0;  // Of `requested`: two standard deviations.
  double count = 0;
  uint64_t samples = 0;
  uint64_t unjoined_threads = 0;
  double allocated = 0;  // Ever, in bytes.
};

// Without a look at the process, this leaves out what most likely costs
// nothing: reserved addresses, and threads that need no join.
bool CountsAsHeld(const Reading& reading, const Snapshot::Region& region);

// The costliest comes first. Those with nothing in use are there too.
std::vector<Finding> GroupSites(const Reading& reading, const CallTable& table);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_FINDINGS_H_
