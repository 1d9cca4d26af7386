// A ledger's header in plain values, whichever version it was stored in.

#ifndef HEAPSIFT_PROFILER_FORMAT_HEADER_H_
#define HEAPSIFT_PROFILER_FORMAT_HEADER_H_

#include <cstdint>

#include "base/byte_source.h"
#include "profiler/format/common.h"
#include "profiler/format/version2.h"

namespace heapsift {

inline constexpr uint32_t kNewestLedgerVersion = v2::kVersion;

struct ProcessIdentity {
  uint64_t pid = 0;
  uint64_t pid_namespace = 0;  // Its inode; 0 without /proc.
  int64_t start_nanos = 0;     // Since 1970.
  int64_t start_monotonic_nanos = 0;
  uint64_t run_id = 0;
  uint64_t inherited_bytes = 0;  // What had been allocated before the fork.
  char program[64] = {};         // NUL-terminated.
  // The profiled process that it was forked from; 0 if none, or unknown.
  uint64_t parent_pid = 0;
  int64_t parent_start_nanos = 0;
  // Samples of earlier generations were inherited.
  uint64_t first_generation = 0;
};

struct SamplingSettings {
  bool is_widened() const { return widened_interval > interval; }
  uint64_t coarser_interval() const {
    return is_widened() ? widened_interval : interval;
  }

  uint64_t method = 0;
  uint64_t interval = 0;          // As asked for; 0 while paused.
  uint64_t widened_interval = 0;  // The least that the memory cap allows; or 0.
  uint64_t max_memory = 0;
  int64_t paused_nanos = 0;            // In pauses that have ended.
  int64_t paused_since_monotonic = 0;  // 0 unless paused.
};

struct Losses {
  uint64_t thinnings = 0;  // Times that the memory cap widened the interval.
  uint64_t missed_samples = 0;  // Allocations and frees that were not recorded.
  // Sites that had nothing in use, and gave up their place or never got one.
  uint64_t retired_sites = 0;
  // Times that a stack passed through a module for which there was no id.
  uint64_t unknown_modules = 0;
};

struct HeapTotals {
  uint64_t samples = 0;
  uint64_t allocated_objects = 0;  // 0 in version 1.
  uint64_t allocated_bytes = 0;
  uint64_t live_bytes = 0;
  uint64_t peak_bytes = 0;
  // Tells one peak from the next, to compare with a site's.
  uint64_t peak_mark = 0;
  int64_t peak_monotonic_nanos = 0;  // 0 in version 1.
  int64_t last_sample_monotonic_nanos = 0;
};

using AllocatorKind = v2::AllocatorKind;
using Bypass = v2::Bypass;

// Version 1 has none of it.
struct HostFacts {
  AllocatorKind allocator = AllocatorKind::kOther;
  bool records_regions = false;  // Mappings and threads.
  uint64_t missed_regions = 0;   // Those that the memory cap left no room for.
};

struct LedgerHeader {
  RuntimeState StateOf(RuntimeId runtime) const {
    return static_cast<RuntimeState>(reports[runtime].state);
  }
  // Its frames are taken to be those that have no record of their own.
  RuntimeId FirstRuntimeRead() const;
  Bypass bypass() const { return static_cast<Bypass>(notices.bypass); }
  // The command makes one up for a process or a profile that has none.
  bool is_of_ledger() const { return version != 0; }
  bool is_attached() const { return attachment.is_attached != 0; }
  // Otherwise it has only a copy of an ancestor's attachment, or none.
  bool is_itself_attached() const {
    return is_attached() && process.parent_pid == 0;
  }
  v2::Descent descent() const {
    return is_itself_attached() ? attachment.descent : v2::Descent{};
  }
  bool is_discarded() const { return ending == Ending::kDiscarded; }
  // Of a dead process, both are false where that cannot be known.
  bool was_killed() const { return ending == Ending::kUnknown; }
  bool ended_cleanly() const {
    return !was_killed() && ending != Ending::kUntold;
  }
  // Of the last sample, look or ending; 0 if there was none. Nothing records
  // the time of a kill, so this stands in for it.
  int64_t LastEventMonotonicNanos() const;
  // The same since 1970, and no earlier than the start.
  int64_t LastSeenNanos() const;
  // A child gets credit for no more than it allocated itself.
  uint64_t OwnPeakBytes() const;
  // That, fading by the day so that old giants give way.
  uint64_t Worth(int64_t now_nanos) const;

  uint32_t version = 0;
  // Where the records begin and end, in bytes.
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t missing_bytes =
      0;  // Of records that the ledger has had no room for.
  Ending ending = Ending::kUnknown;
  ProcessIdentity process;
  SamplingSettings settings;
  Losses losses;
  HeapTotals totals;
  HostFacts host;
  ByRuntime<v2::RuntimeReport> reports = {};
  v2::Runtimes runtimes = {};
  v2::Notices notices = {};
  int64_t end_monotonic_nanos = 0;
  v2::Kernel kernel = {};
  bool omits_peak_sites = false;
  bool has_unreported_starts = false;
  v2::Attachment attachment = {};
  uint64_t last_site_id = 0;
  // No process that this one was forked from had a peak higher by more.
  uint64_t peak_offset_bytes = 0;
};

enum class ReadStatus : uint8_t {
  kOk,
  kBlank,  // The magic number, which is written last, is still 0.
  kNotALedger,
  kNewerFormat,
  kTruncated,
  kCorrupt,
  kNoMemory,
};

// Trusts nothing that it reads. After kNewerFormat, `version` is set.
ReadStatus ReadLedgerHeader(const ByteSource& source, LedgerHeader& header);

void AddLane(const v2::Totals& lane, v2::Totals& sum);
HeapTotals DecodeTotals(const v2::Totals& stored, uint64_t peak_offset);
v2::Process EncodeProcess(const ProcessIdentity& process);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FORMAT_HEADER_H_
