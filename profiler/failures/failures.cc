#include "profiler/failures/failures.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>

#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/failures/rate_limit.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/reports/report.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constexpr int kReportBurst = 5;
constexpr int64_t kReportPeriod = 10 * kNanosPerSecond;
constexpr int64_t kProfilePeriod = 60 * kNanosPerSecond;

constinit std::atomic<uint64_t> allocation_count = 0;

struct Limits {
  RateLimit failure_reports;
  RateLimit probe_reports;
  RateLimit oom_profiles;
  std::atomic<uint64_t> unreported_failures;
};

constinit WipedOnFork<Limits> limits;

// Such a request says nothing about the heap.
bool CouldNeverSucceed(size_t size) {
  static constinit std::atomic<uint64_t> memory_and_swap = 0;
  if (memory_and_swap.load() == 0) {
    struct sysinfo machine {};
    memory_and_swap.store(Syscall(SYS_sysinfo, &machine) == 0
                              ? (machine.totalram + machine.totalswap) *
                                    machine.mem_unit
                              : kFrameAddressMask);
  }
  return size > memory_and_swap.load();
}

// At a coarse interval, noise alone could carry a heap that is 3% under the
// limit over it. The estimate must then lie 5.5 standard deviations above that.
bool IsSurelyOver(uint64_t limit, uint64_t growth, const HeapEstimate& heap) {
  if (heap.live_bytes <= limit - growth) return false;
  const __uint128_t excess =
      heap.live_bytes - (limit - growth) + limit / 100 * 3;
  return heap.interval <= 1 ||
         excess * excess > __uint128_t{30} * heap.interval *
                               std::min(heap.uncertain_bytes, limit);
}

void AppendCause(Failure cause, bool impossible, Text& out) {
  if (cause == Failure::kFailAt) {
    out.Append("HEAPSIFT_FAIL_AT=", ProfilerOptions().fail_at);
  } else if (cause == Failure::kHeapLimit) {
    out.Append("HEAPSIFT_HEAP_LIMIT=", ProfilerOptions().heap_limit);
  } else {
    out.Append(impossible ? "more than this machine has" : "out of memory");
  }
}

void PrintFailure(size_t size, Failure cause, bool impossible,
                  uint64_t live_bytes) {
  const Workspace::Lease workspace(ProfilerOptions().max_depth);
  const StackTrace stack = CaptureForReport(workspace.get());
  RunOnPrivateStack([&] {
    TextBuffer<64> why;
    AppendCause(cause, impossible, why);
    Report report;
    report.Line("allocation of ", size, " bytes failed (", why, ") in thread ",
                ThreadId(), " of ", Plain{ProgramName()}, ", with about ",
                live_bytes, " bytes live:");
    report.Stack(stack);
    if (const uint64_t skipped = limits->unreported_failures.exchange(0)) {
      report.Line(skipped, " earlier failures were not reported");
    }
    report.Print();
  });
}

}  // namespace

Failure CountAndPickFailure(size_t growth, const HeapEstimate& heap) {
  const Options& options = ProfilerOptions();
  if (options.fail_at != 0 &&
      allocation_count.fetch_add(1) + 1 == options.fail_at) {
    return Failure::kFailAt;
  }
  const uint64_t limit = options.heap_limit;
  return limit != 0 && growth != 0 &&
                 (growth > limit || IsSurelyOver(limit, growth, heap))
             ? Failure::kHeapLimit
             : Failure::kNone;
}

bool ReportFailure(size_t size, Failure cause, uint64_t live_bytes) {
  const Options& options = ProfilerOptions();
  const bool prints =
      InspectsEveryCall(options) || options.verbose || options.run_id != 0;
  if (!prints && !options.has_output && options.heap_profile.empty()) {
    return false;
  }
  const int64_t now = ClockNanos(CLOCK_MONOTONIC_COARSE);
  const bool impossible = CouldNeverSucceed(size);
  // Apart, so that size probes cannot use up the reports of real failures.
  RateLimit& limit =
      impossible ? limits->probe_reports : limits->failure_reports;
  if (cause != Failure::kFailAt &&
      !limit.Allow(now, kReportPeriod, kReportBurst)) {
    ++limits->unreported_failures;
    return false;
  }
  if (prints) PrintFailure(size, cause, impossible, live_bytes);
  return !impossible && limits->oom_profiles.Allow(now, kProfilePeriod, 1);
}

}  // namespace heapsift
