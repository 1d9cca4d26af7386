#ifndef HEAPSIFT_CLI_ANALYSIS_READING_H_
#define HEAPSIFT_CLI_ANALYSIS_READING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/accounting/accounts.h"
#include "cli/accounting/cgroup_use.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// All that one look at a process, or at a service of several, has shown.
struct Reading {
  bool has_ledger() const { return processes_without_ledger < processes; }
  bool is_paused() const {
    return !is_profile && snapshot.header.settings.interval == 0;
  }
  // What the findings count of a site.
  const Amount& HeldBy(const Snapshot::Site& site) const {
    return shows_peak && site.kind == SiteKind::kMalloc ? site.at_peak
                                                        : site.live;
  }

  // Of the first process. The name is plain text.
  std::string program;
  uint64_t pid = 0;
  bool live = false;
  bool is_profile = false;  // It has totals only: no samples, and no times.
  bool shows_peak = false;  // Of blocks, too, it then has totals only.
  std::string ended_by;
  // One of its processes ended in a way that follows its own clean-up.
  bool has_cleaned_up = false;
  size_t processes = 1;
  size_t processes_without_ledger = 0;
  // If that is all of them: why, for the first.
  std::string causes_of_no_ledger;

  // The sites of mappings and threads have their count and size as `live`.
  Snapshot snapshot;
  std::shared_ptr<const FrameNames> names;
  // On the snapshot's clock. For a dead process, its last sign of life.
  int64_t now_nanos = 0;

  // Sites that differ in the label with this key are different findings.
  std::string dividing_label;
  bool is_filtered = false;  // By labels. The header's totals are not.

  // Of a service: for each site, when its own process had finished starting.
  std::vector<int64_t> site_starts;

  // The rest is known only of running processes, and with permission.
  std::optional<double> resident_bytes;
  std::optional<Accounts> accounts;
  std::vector<SiteUse> site_uses;         // With `accounts`: one for each site.
  double unexplained_without_ledger = 0;  // In processes that have none.
  // A large block moved between two of the reads that `accounts` rests on.
  bool was_moving = false;
  uint64_t swapped_bytes = 0;
  uint64_t huge_page_bytes = 0;
  uint64_t hugetlb_bytes = 0;
  std::string huge_page_mode;
  std::optional<CgroupUse> cgroup;
  // What it may still take: up to the cgroup's limit, or else the machine's.
  std::optional<double> room_bytes;
  bool is_limited_by_cgroup = false;

  // What could not be seen, in whole sentences.
  std::vector<std::string> notes;
};

// Whether a heap that ended with `in_use` bytes is better known by its peak.
inline bool PeakIsTheStory(double peak, double in_use) {
  return peak > 2 * in_use + 0x1p22;
}

// The heap's size in one of a site's columns.
inline double HeapBytes(const Snapshot& snapshot,
                        Amount Snapshot::Site::*column) {
  double bytes = 0;
  for (const Snapshot::Site& site : snapshot.sites) {
    if (site.kind == SiteKind::kMalloc)
      bytes += static_cast<double>((site.*column).bytes);
  }
  return bytes;
}

// As many programs do, which free their heap on the way out.
inline bool EndedFarBelowPeak(const Reading& reading) {
  return !reading.live && reading.has_cleaned_up &&
         PeakIsTheStory(HeapBytes(reading.snapshot, &Snapshot::Site::at_peak),
                        HeapBytes(reading.snapshot, &Snapshot::Site::live));
}

inline double SecondsAfterStart(const Reading& reading,
                                int64_t monotonic_nanos) {
  const auto start = static_cast<double>(
      reading.snapshot.header.process.start_monotonic_nanos);
  return std::max(static_cast<double>(monotonic_nanos) - start, 0.0) / 1e9;
}

inline double SecondsLived(const Reading& reading) {
  return SecondsAfterStart(reading, reading.now_nanos);
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_READING_H_
