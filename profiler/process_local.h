#ifndef HEAPSIFT_PROFILER_PROCESS_LOCAL_H_
#define HEAPSIFT_PROFILER_PROCESS_LOCAL_H_

#include <atomic>
#include <cstdint>

#include "base/arch.h"
#include "base/lock.h"
#include "profiler/dumps/kept_files.h"
#include "profiler/errors/rate_limit.h"
#include "profiler/ledger/ledger.h"

namespace heapsift {

// State that a child must not inherit. The kernel zeroes its page in every
// child, also after _Fork and a raw clone, which run no fork handlers. So a
// child starts with the lock free, with no way to its parent's ledger, and with
// no name until it needs one.
struct alignas(kPageSize) ProcessLocal {
  Lock tables_lock;
  // Orders the starting and stopping of text sessions.
  Lock session_lock;
  std::atomic<bool> took_sample = false;
  std::atomic<uint64_t> last_sequence = 0;
  std::atomic<uint64_t> last_text_sequence = 0;
  std::atomic<bool> reported_cap = false;
  std::atomic<int> last_output_error = 0;
  KeptFiles kept_files;
  RateLimit failure_reports;
  RateLimit probe_reports;
  RateLimit oom_profiles;
  std::atomic<uint64_t> unreported_failures = 0;
  // Orders the host's changes to the action of a fault signal.
  Lock action_lock;
  Lock report_lock;
  uint64_t last_reported_error ABSL_GUARDED_BY(report_lock) = 0;
  int error_reports ABSL_GUARDED_BY(report_lock) = 0;
  // Read by unsampled calls, so kept off the lock's cache line.
  alignas(64) std::atomic<int64_t> start_nanos = 0;
  std::atomic<int> pid = 0;
  std::atomic<bool> has_forked = false;
  std::atomic<bool> ledger_opened = false;
  std::atomic<int64_t> ledger_retry_nanos = 0;
  std::atomic<uint64_t> last_control_word = 0;
  std::atomic<bool> looked_for_perf_map = false;
  std::atomic<bool> has_perf_map = false;
  Ledger ledger;
};

extern constinit ProcessLocal process_local [[gnu::visibility("hidden")]];

void WipeProcessLocalOnFork();
// True in a child of vfork, and in any child whose page was not wiped.
bool ProcessLocalIsParents();
// For a fork handler: kernels before 4.14, and some emulators, do not wipe.
void WipeProcessLocalIfInherited();

// When this process was first seen, since 1970. It differs from the parent's.
int64_t ProcessStartNanos();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_LOCAL_H_
