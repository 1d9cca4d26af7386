// All that one look at a target has shown. A source makes a capture, and from
// then on it is only read:
//
//   Capture ─┬─ Process ─── Site ─── SiteDetail: samples, regions, history
//            ├─ Process ─── Site ─┐
//            └─ Stacks ◄──────────┘  Call, Call, ...
//
// A process keeps its own settings and figures, so no code may judge one by
// another's. A site's stack and labels are positions in the shared Stacks.

#ifndef HEAPSIFT_CLI_MODEL_CAPTURE_H_
#define HEAPSIFT_CLI_MODEL_CAPTURE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/model/fact.h"
#include "cli/model/holders.h"
#include "cli/model/limits.h"
#include "cli/model/memory.h"
#include "cli/model/stacks.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

using Site = Snapshot::Site;

struct SiteDetail {
  std::vector<Snapshot::Sample> samples;
  std::vector<Snapshot::Region> regions;  // Those that can still exist.
  std::vector<Snapshot::HistoryPoint> history;
  SiteUse use;  // If its process has accounts.
  // What became resident in it since an earlier look at the pages, beyond what
  // it was given meanwhile.
  double newly_touched = 0;
  std::vector<HeldSample> held;  // If its process was scanned.
};

// What the kernel said of a process at one moment, in bytes.
struct KernelReading {
  int64_t monotonic_nanos = 0;
  double resident = 0;
  double held = 0;           // What cannot be dropped, swap included.
  double anonymous = 0;      // The same, less shared memory.
  double peak_resident = 0;  // Only the latest readings have it.
};

// The blocks in use, by the allocator's own records.
struct Survey {
  // A fair sample, by address. Its weights are of resident bytes.
  std::vector<Snapshot::Sample> picks;
  RangeSet memory;       // That they were cut from.
  RangeSet glibc_heaps;  // Part of that.
  // The ledger's samples that were not in use, by address and birth.
  std::set<std::pair<uint64_t, int64_t>> freed = {};
  // Taken meanwhile, or its time would be a gap in the history of RSS.
  std::vector<KernelReading> readings = {};
};

// Whether some of its blocks never had a chance to be sampled.
inline bool HasOlderBlocks(const LedgerHeader& header) {
  return !header.is_of_ledger() || header.is_attached();
}

struct Process {
  // The same in each capture of its ledger. A pid alone may be used again.
  using Key = std::pair<uint64_t, int64_t>;
  Key key() const {
    return {header.process.pid, header.process.start_monotonic_nanos};
  }

  bool has_ledger() const { return header.is_of_ledger(); }
  bool is_paused() const {
    return has_ledger() && header.settings.interval == 0;
  }

  std::string program;  // Plain text.
  uint64_t pid = 0;
  bool live = false;
  bool is_copy = false;  // Of the ledger of a process that runs on.
  std::string ended_by;
  // For a profile, what that says of it. With no ledger, it has only a guess at
  // the allocator and at Python.
  LedgerHeader header;

  // Those of mappings and threads have their count and size as `live`.
  ScratchVector<Site> sites;
  // What a tree has taken off each one's `allocated`, as its parent's. It is
  // empty otherwise.
  std::vector<Amount> inherited;
  std::vector<SiteDetail> details;  // One for each site, or none at all.
  std::vector<Snapshot::HistoryPoint> heap_history;
  // Whether a site may have been large for a while before it got a history.
  bool histories_ran_out = false;
  std::optional<uint32_t> failure_stack;
  // In order: the ledger's, and then the command's own.
  std::vector<KernelReading> readings;
  // Of a dead one. The end of a detached thread is not recorded, so only the
  // kernel's count shows whether they were still there.
  bool detached_threads_ran = false;
  std::optional<OomKill> oom_kill;

  // The rest is known only while it runs, and with permission. A page that an
  // earlier process of the capture shares is counted there.
  std::optional<double> resident_bytes;
  std::optional<Accounts> accounts;
  AddressMap address_map;
  std::vector<Holder> holders;           // Empty unless it was scanned.
  std::shared_ptr<const Survey> survey;  // Only if it has older blocks.
  std::vector<HeldSample> held_picks;    // Of that.
  double freed_unseen = 0;               // Bytes that it took out of the sites.
};

// What only a capture of a profile file has.
struct ProfileFile {
  bool is_ours = false;
  // Which of the usual sample types it has.
  bool has_in_use = true;
  bool has_counts = true;
  bool is_difference = false;  // Its figures may be negative.

  // Only ours have these.
  ProfileMoment moment = {};
  std::vector<uint64_t> descendants = {};

  // For a copy.
  std::vector<std::string> comments = {};
  int64_t time_nanos = 0;
  int64_t duration_nanos = 0;
};

// How RSS and its parts changed while the command watched.
struct Watch {
  // It needs `changes`.
  double ChangeOfParts() const {
    return std::accumulate(changes->begin(), changes->end(), 0.0);
  }

  double seconds = 0;
  double change = 0;  // Of RSS.
  std::optional<std::array<double, kPartCount>> changes = {};
  // Of their sum, what came of writes to pages that had been shared since a
  // fork. No process's RSS shows that.
  double copied = 0;
};

struct Capture {
  const Process& root() const { return processes.front(); }
  // The first process that has a ledger, from whose start times are counted.
  // Else the root.
  const Process& first_recorded() const;
  bool is_difference() const { return profile && profile->is_difference; }

  double SecondsAfterStart(int64_t monotonic_nanos) const;
  double SecondsLived() const { return SecondsAfterStart(now_nanos); }

  // Since 1970, when it was made or its processes were last seen. Empty if that
  // is not known.
  std::optional<int64_t> DateNanos() const;
  // As SecondsLived, but also for a profile that says it.
  std::optional<double> AgeSeconds() const;
  // The pids of all but the root, also for a profile, in order.
  std::vector<uint64_t> Descendants() const;

  // The sum over all processes, of one of a site's columns.
  double HeapBytes(Amount Site::*column) const;
  // Whether one of them ended in a way that follows its own clean-up.
  bool HasCleanedUp() const;
  // Empty where a sum would repeat what is shared.
  std::optional<double> ResidentBytes() const;

  std::vector<Process> processes;  // Parents come first. Never empty.
  bool is_tree = false;  // Descendants were looked for, also for a profile.
  Stacks stacks;
  std::optional<ProfileFile> profile;
  // On the ledgers' clock; for the dead, their last sign of life. Nothing that
  // reads a capture asks a clock.
  int64_t now_nanos = 0;
  Facts obstacles;  // What could not be read.

  std::optional<Accounts> accounts;  // The sum of the processes'.
  std::optional<Watch> watch;
  // These are of the root, while it runs.
  bool lacks_library = false;
  std::string causes_of_no_ledger;
  std::string huge_page_mode;
  std::optional<CgroupUse> cgroup;
  // What it may still take: up to the cgroup's limit, or else the machine's.
  std::optional<double> room_bytes;
  bool is_limited_by_cgroup = false;
};

// For a heading or a profile, which have room for one header only. It has the
// sums of the processes' losses and totals, and else is the first one's. Judge
// nothing by it.
LedgerHeader SumOfHeaders(const Capture& capture);

// The latest that is known of the root's cgroup; 0 if it has none.
uint64_t LimitOf(const Capture& capture);

// Whether a heap that ended with `in_use` bytes is better known by its peak.
inline bool PeakIsTheStory(double peak, double in_use) {
  return peak > 2 * in_use + 0x1p22;
}

// How many blocks a sample stands for, and how many bytes.
inline double BlocksOf(const Snapshot::Sample& sample) {
  return static_cast<double>(sample.weight.objects) / Weight::kOne;
}
inline double BytesOf(const Snapshot::Sample& sample) {
  return static_cast<double>(sample.weight.bytes) / Weight::kOne;
}

// Where the samples are not at hand: how many other blocks a sample of `size`
// bytes stands for, at the interval that its process has now.
double UnsampledPerSample(const Process& process, double size);

// What a sample adds to the variance of a sum, if each of its blocks adds
// `bytes` to that sum.
inline double VarianceOf(const Snapshot::Sample& sample, double bytes) {
  return BlocksOf(sample) * std::max(BlocksOf(sample) - 1, 0.0) * bytes * bytes;
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_CAPTURE_H_
