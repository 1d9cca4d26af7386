#include "profiler/recorder/kernel_looks.h"

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/private_stack.h"
#include "base/sparse.h"
#include "base/system.h"
#include "profiler/process/confinement.h"
#include "profiler/process/memory_cgroup.h"
#include "profiler/process/memory_status.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/sampling/look_schedule.h"

namespace heapsift {
namespace {

using Occasion = LookSchedule::Occasion;

enum class Turn : uint8_t { kFree, kTaken, kNeverAgain };

struct Looks {
  LookSchedule schedule;
  std::atomic<Turn> turn;
  // The rest is for the thread whose turn it is.
  MemoryStatusReader reader;
  int64_t cgroup_due;
  int lost_descriptors;
};

constinit WipedOnFork<Looks> looks;
// For the same thread, which then needs no private stack.
HEAPSIFT_SPARSE constinit char status_buffer[2048] = {};

int64_t StartNanos() {
  return Load(own_tables.records().header().process.start_monotonic_nanos);
}

bool MayLook() {
  return looks->turn.load(std::memory_order_relaxed) == Turn::kFree &&
         OwnLedger() != nullptr && !HostHasFilter() && !HasChangedRoot();
}

// Whether to try again. A refusal may be logged each time, so one is enough.
bool MayPass(int error) {
  // Should a kernel not keep our mark on descriptors, each loss is a leak.
  constexpr int kMostLostDescriptors = 3;
  if (error == EBADF) return ++looks->lost_descriptors < kMostLostDescriptors;
  return error == 0 || error == EMFILE || error == ENFILE || error == ENOMEM;
}

// A launcher may move the process soon after its start, so the wait grows with
// its age.
[[gnu::noinline]] void LookAtCgroup(int64_t now) {
  constexpr int64_t kLongestWait = 60 * kNanosPerSecond;
  looks->cgroup_due =
      now + std::clamp(now - StartNanos(), kNanosPerSecond, kLongestWait);
  RunOnPrivateStack([] {
    MemoryCgroup cgroup;
    const int error = ReadMemoryCgroup("", cgroup);
    if (error == 0) {
      own_tables.kernel().SetCgroup(cgroup.lines.view(), cgroup.limit,
                                    cgroup.oom_kills);
    } else if (!MayPass(error)) {
      looks->cgroup_due = INT64_MAX;
    }
  });
}

// Returns 0 or an errno value.
[[gnu::noinline]] int LookAtStatus(Occasion occasion) {
  MemoryStatus status;
  const int error = looks->reader.Read("/proc", status_buffer, status);
  looks->schedule.NoteLook(occasion, error == 0 ? status.resident : 0);
  if (error != 0) return error;
  own_tables.kernel().AddLook({occasion.now, occasion.heap, status.resident,
                               status.held, status.peak_resident,
                               status.threads, status.held - status.shared});
  return 0;
}

[[gnu::noinline]] void Look(Occasion occasion, bool is_last) {
  if (!MayLook()) return;
  // Or a handler could jump away with the turn, and leave a descriptor open.
  const ScopedSignalBlock block(~kSynchronousSignals);
  Turn free = Turn::kFree;
  // Again, since from here on a new filter waits for us.
  if (!MayLook() || !looks->turn.compare_exchange_strong(free, Turn::kTaken)) {
    return;
  }
  // Another thread may have just looked.
  const bool is_due = is_last || looks->schedule.IsDue(occasion);
  const int error = is_due ? LookAtStatus(occasion) : 0;
  if (is_due && !is_last && error == 0 && occasion.now >= looks->cgroup_due) {
    LookAtCgroup(occasion.now);
  }
  // For the sake of a filter that we did not see come, which this finds.
  if (error == EPERM || error == EACCES) MayTouchFilesUnasked();
  looks->turn.store(MayPass(error) ? Turn::kFree : Turn::kNeverAgain);
}

// Since this thread last found that it had.
bool HasSwollen(Lane lane) {
  constexpr uint64_t kRise = LookSchedule::kLeastNotableRise / 2;
  static constinit thread_local uint64_t lowest = 0;
  const uint64_t live =
      WholeBytes(Load(own_tables.records().TotalsOf(lane).live_bytes));
  const bool has_swollen = live >= lowest + kRise;
  if (has_swollen || live < lowest) lowest = live;
  return has_swollen;
}

}  // namespace

void NoteAnyNewPeak(int64_t now) {
  KernelRecords& kernel = own_tables.kernel();
  if (kernel.HeapHasNewPeak()) {
    kernel.NoteHeapPeak(
        looks->schedule.IsFresh({now, own_tables.live_bytes()}));
  }
}

void LookAfterSample(int64_t now, uint64_t size, Lane lane) {
  // To add up the heap reads every lane. A thread leaves its own at each tick,
  // which is often enough for the regular looks.
  if (lane != 0 && !HasSwollen(lane)) return;
  const LookSchedule& schedule = looks->schedule;
  const uint64_t heap = own_tables.live_bytes();
  const Occasion occasion = {now, heap - std::min(heap, size)};
  if (schedule.IsDue(occasion)) [[unlikely]] {
    Look(occasion, /*is_last=*/false);
  }
}

void LookAfterOtherGrowth(int64_t now, uint64_t bytes) {
  const Occasion occasion = {now, own_tables.live_bytes()};
  if (looks->schedule.IsDue(occasion)) Look(occasion, /*is_last=*/false);
  // Afterwards, since they have no pages yet.
  if (bytes != 0) looks->schedule.NoteOtherGrowth(bytes);
}

void TakeLookNow() {
  Look({ClockNanos(CLOCK_MONOTONIC_COARSE), own_tables.live_bytes()},
       /*is_last=*/true);
}

void PrepareForLooks() {
  own_tables.kernel().Forget();
  looks->schedule.Start(StartNanos(), own_tables.live_bytes());
}

}  // namespace heapsift
