#include "profiler/process_ledger.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/ledger/ledger_cleanup.h"
#include "profiler/ledger/ledger_format.h"
#include "profiler/process_local.h"
#include "profiler/process_tables.h"
#include "profiler/profiler.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

// Inherited, so that a service's children do not each repeat the message.
constinit std::atomic<bool> reported_failure = false;

constinit Ledger::Extent ledger_before_fork = {};

// Like /dev/shm, so that workers under another user can use it too.
bool MakeSharedDirectory(const char* directory) {
  if (directory == kDefaultLedgerDirectory || MakeDirectories(directory) != 0) {
    return false;
  }
  const File made = File::Open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  Syscall(SYS_fchmod, made.fd(), 01777);
  return true;
}

// The wait grows with the age of the process.
void PlanRetry(int error) {
  if (error != EMFILE && error != ENFILE && error != ENOSPC &&
      error != ENOMEM) {
    return;
  }
  const int64_t age = ClockNanos(CLOCK_REALTIME) - ProcessStartNanos();
  process_local.ledger_retry_nanos.store(
      ClockNanos(CLOCK_MONOTONIC_COARSE) +
      std::clamp(age, kNanosPerSecond / 10, 60 * kNanosPerSecond));
}

void CreateFile(const Options& options) {
  const char* directory = options.ledger_directory.text;
  // First, since it may free the space that we need.
  RemoveSurplusLedgers(directory);
  const auto create = [&] {
    // Records count twice against the cap, and padding adds a little.
    return process_local.ledger.Create(directory, process_local.pid.load(),
                                       options.max_memory / 2 + (1 << 20));
  };
  int error = create();
  if (error == ENOENT && MakeSharedDirectory(directory)) error = create();
  if (error == 0) process_tables.Lock()->log().UpdateMirror();
  PlanRetry(error);
  if (error == 0 && options.verbose) {
    Log("ledger ", Plain{directory}, "/", process_local.ledger.name());
  } else if (error != 0 && !reported_failure.exchange(true)) {
    Log("cannot create a ledger in ", Plain{directory}, ": ", ErrorText{error},
        "; `heapsift dump` will not see this process (set HEAPSIFT_LEDGER_DIR "
        "to another directory, or to off)");
  }
}

[[gnu::noinline]] void Open() {
  const BusyScope busy;
  RunOnPrivateStack([] {
    ProcessIdentity identity = DescribeProcess();
    const Module* executable = ExecutableModule();
    {
      const auto locked = process_tables.Lock();
      identity.inherited_bytes = locked->log().header().totals.allocated_bytes;
      locked->log().UpdateHeader(&RecordsHeader::process, identity);
      if (executable != nullptr) locked->sites().InternModule(*executable);
    }
    if (!ProfilerOptions().ledger_directory.empty()) {
      CreateFile(ProfilerOptions());
    }
  });
}

bool InheritedSamples() {
  return !process_local.ledger_opened.load() &&
         process_tables.unlocked().live_bytes() != 0;
}

}  // namespace

void EnsureLedger() {
  if (!process_local.ledger_opened.load(std::memory_order_relaxed) &&
      !ProcessTables::LockedByThisThread() &&
      !process_local.ledger_opened.exchange(true)) {
    Open();
  }
}

void RetryLedger(int64_t now) {
  int64_t due =
      process_local.ledger_retry_nanos.load(std::memory_order_relaxed);
  if (due == 0 || now < due) [[likely]] {
    return;
  }
  if (process_local.ledger_retry_nanos.compare_exchange_strong(due, 0)) {
    RunOnPrivateStack([] { CreateFile(ProfilerOptions()); });
  }
}

void EnsureLedgerIfDaemon() {
  if (InheritedSamples() &&
      Syscall(SYS_getsid, 0) == process_local.pid.load()) {
    EnsureLedger();
  }
}

void PrepareLedgerForFork() {
  process_local.has_forked.store(true);
  if (thread_state.busy) {
    ledger_before_fork = process_local.ledger.extent();
  } else if (InheritedSamples() && ProcessIsProfiled()) {
    EnsureLedger();
  }
}

void LeaveParentsLedger() {
  if (!thread_state.busy || ledger_before_fork.header == nullptr) return;
  process_local.ledger_opened.store(true);
  process_local.ledger.StandInFor(ledger_before_fork);
}

void PollLedger() {
  const uint64_t word = process_local.ledger.control_word();
  if (word == process_local.last_control_word.load(std::memory_order_relaxed))
      [[likely]] {
    return;
  }
  process_local.last_control_word.store(word);
  if (const std::optional<uint64_t> interval = IntervalInControlWord(word)) {
    SetSampleInterval(*interval);
  }
}

void RemoveLedger() {
  // Also keeps a thread that outlives the exit handlers from making one.
  process_local.ledger_retry_nanos.store(0);
  if (!process_local.ledger_opened.exchange(true) &&
      !process_local.has_forked.load()) {
    return;
  }
  const PathOption& directory = ProfilerOptions().ledger_directory;
  if (directory.empty()) return;
  RunOnPrivateStack([&] {
    process_local.ledger.Remove(directory.text);
    RemoveSurplusLedgers(directory.text);
  });
}

}  // namespace heapsift
