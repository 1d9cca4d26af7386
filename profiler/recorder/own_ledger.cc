#include "profiler/recorder/own_ledger.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>

#include "base/launcher.h"
#include "base/log.h"
#include "base/permanent_memory.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/dead_ledgers.h"
#include "profiler/ledger/ledger_cleanup.h"
#include "profiler/ledger/roster.h"
#include "profiler/process/birth.h"
#include "profiler/process/busy.h"
#include "profiler/process/confinement.h"
#include "profiler/process/identity.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/recorder/kernel_looks.h"
#include "profiler/recorder/own_tables.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

struct LedgerLife {
  std::atomic<bool> opened;
  std::atomic<uint64_t> region_bytes;
  std::atomic<bool> has_forked;
  std::atomic<bool> left_parents;
  std::atomic<uint32_t> first_generation;
  std::atomic<int64_t> retry_nanos;
  std::atomic<uint64_t> last_control_word;
  // Kept from one attempt to create the file to the next.
  std::atomic<void*> storage;
};

constinit WipedOnFork<LedgerLife> life;
// Inherited, so that a child finds the mappings that it must give up.
constinit std::atomic<Ledger*> mapped_ledger = nullptr;
// Inherited, so that a service's children do not each repeat the message.
constinit std::atomic<bool> reported_failure = false;
// Inherited by the child of the first fork after setsid.
constinit std::atomic<bool> next_child_is_daemon = false;
constinit thread_local bool forking_daemon = false;
constinit Ending ending_until_told = Ending::kUnknown;

// Like /dev/shm, so that workers under another user can use it too.
bool MakeSharedDirectory(const PathOption& directory) {
  if (directory.text == kDefaultLedgerDirectory || HasChangedRoot() ||
      MakeDirectories(DirectoryToWriteIn(directory)) != 0) {
    return false;
  }
  const File made =
      File::Open(directory.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  return made.ok() && Syscall(SYS_fchmod, made.fd(), 01777) == 0;
}

// The wait grows with the age of the process.
void PlanRetry(int error) {
  if (error != EMFILE && error != ENFILE && error != ENOSPC &&
      error != ENOMEM) {
    return;
  }
  const int64_t age = ClockNanos(CLOCK_REALTIME) - OwnBirth().nanos;
  life->retry_nanos.store(
      ClockNanos(CLOCK_MONOTONIC_COARSE) +
      std::clamp(age, kNanosPerSecond / 10, 60 * kNanosPerSecond));
}

// Returns 0 or an errno value.
int CreateAndAttach(const PathOption& directory, bool is_one_of_few) {
  if (life->storage == nullptr) {
    life->storage = AllocatePermanent(sizeof(Ledger));
  }
  if (life->storage == nullptr) return ENOMEM;
  auto* ledger = new (life->storage) Ledger();
  File file;
  const auto create = [&] {
    // Records count twice against the cap, and padding adds a little.
    return ledger->storage().Create(
        directory.text, OwnBirth().pid,
        ProfilerOptions().max_memory / 2 + (1 << 20), is_one_of_few, file);
  };
  int error = create();
  if (error == ENOENT && MakeSharedDirectory(directory)) error = create();
  if (error != 0) return error;
  if (MayBeUnderLaunchersFilter()) {
    // A child then copies record by record, which needs no further calls.
    file.Close();
    LedgerStorage& storage = ledger->storage();
    storage.TakeShareBlindly(
        CleanUpByRoster(directory.text, storage.owner(), storage.id()));
  }
  ledger->SetEnding(ending_until_told, 0);
  mapped_ledger.store(ledger);
  own_tables.records().Attach(*ledger, std::move(file),
                              ParentsBirth().pid != 0);
  return 0;
}

void CreateFile() {
  if (!MayTouchFilesUnasked()) return;
  const PathOption& directory = ProfilerOptions().ledger_directory;
  // First, since it may free the space that we need.
  const bool is_one_of_few =
      !MayBeUnderLaunchersFilter() && !RemoveSurplusLedgers(directory.text);
  const int error = CreateAndAttach(directory, is_one_of_few);
  PlanRetry(error);
  const Options& options = ProfilerOptions();
  if (error == 0 && options.verbose) {
    Log("ledger ", Plain{OwnLedger()->storage().path()});
  } else if (error != 0 && !HasChangedRoot() &&
             (options.ledger_directory_is_named || options.verbose) &&
             !reported_failure.exchange(true)) {
    Log("cannot create a ledger in ", Plain{directory.text}, ": ",
        ErrorText{error},
        "; `heapsift dump` will not see this process (set HEAPSIFT_LEDGER_DIR "
        "to another directory, or to off)");
  }
}

void NameProcessInTables() {
  ProcessIdentity identity = DescribeProcess();
  identity.inherited_bytes = own_tables.totals().allocated_bytes;
  identity.first_generation = EnsureOwnGeneration();
  own_tables.fields().SetProcess(identity);
  if (const Module* executable = ExecutableModule()) {
    own_tables.sites().modules().Intern(*executable);
  }
}

[[gnu::noinline]] void Open() {
  const BusyScope busy;
  // Claimed with signals blocked, so that no handler can jump out in between.
  RunOnPrivateStack([] {
    if (life->opened.exchange(true)) return;
    LeaveParentsLedger();
    NameProcessInTables();
    PrepareForLooks();
    if (!ProfilerOptions().ledger_directory.empty()) CreateFile();
  });
}

[[gnu::noinline]] void Retry(int64_t due) {
  RunOnPrivateStack([&] {
    if (!life->retry_nanos.compare_exchange_strong(due, 0)) return;
    // Under a launcher's filter, this too has needed a descriptor.
    uint64_t& pid_namespace =
        own_tables.records().header().process.pid_namespace;
    if (Load(pid_namespace) == 0 && !HostHasFilter() && !HasChangedRoot())
      Store(pid_namespace, OwnPidNamespace());
    CreateFile();
  });
}

void EnsureLedgerForInheritedHeap() {
  if (own_tables.live_bytes() != 0 && ProcessIsProfiled()) EnsureLedger();
}

uint64_t ControlWord() {
  const Ledger* ledger = OwnLedger();
  return ledger != nullptr ? ledger->control_word() : 0;
}

}  // namespace

void EnsureLedger() {
  if (!life->opened.load(std::memory_order_relaxed)) Open();
}

uint32_t EnsureOwnGeneration() {
  uint32_t first = life->first_generation.load();
  if (first != 0 || ParentsBirth().pid == 0) return first;
  const uint32_t fresh = own_tables.BeginGeneration();
  return life->first_generation.compare_exchange_strong(first, fresh) ? fresh
                                                                      : first;
}

void RetryLedger(int64_t now) {
  const int64_t due = life->retry_nanos.load(std::memory_order_relaxed);
  if (due != 0 && now >= due) [[unlikely]] {
    Retry(due);
  }
}

void PrepareLedgerForFork() {
  life->has_forked.store(true);
  forking_daemon = next_child_is_daemon.exchange(false);
  EnsureLedgerForInheritedHeap();
}

void EnsureLedgerForNewSession() {
  next_child_is_daemon.store(true);
  EnsureLedgerForInheritedHeap();
}

void EnsureLedgerIfForkedDaemon() {
  if (std::exchange(forking_daemon, false)) EnsureLedgerForInheritedHeap();
}

void LeaveParentsLedger() {
  // Read first: until some thread has come by, it cannot be our own.
  Ledger* parents = mapped_ledger.load();
  if (life->left_parents.exchange(true)) return;
  if (ParentsBirth().pid != 0) own_tables.RestartPeak();
  if (parents == nullptr) return;
  parents->storage().Disown();
  mapped_ledger.compare_exchange_strong(parents, nullptr);
}

bool ControlWordHasChanged() {
  return ControlWord() !=
         life->last_control_word.load(std::memory_order_relaxed);
}

std::optional<uint64_t> TakeRequestedInterval() {
  const uint64_t word = ControlWord();
  if (life->last_control_word.exchange(word) == word) return std::nullopt;
  return IntervalInControlWord(word);
}

bool IsWorthAskingAbout() {
  if (OwnLedger() == nullptr) return false;
  const v2::Header& header = own_tables.records().header();
  const HeapTotals totals = own_tables.totals();
  // A child gets no credit for what it has inherited.
  const uint64_t heap =
      std::min(totals.peak_bytes,
               totals.allocated_bytes - Load(header.process.inherited_bytes));
  return heap >= kHeapWorthAskingAbout ||
         Load(header.notices.failed_allocations) != 0 ||
         life->region_bytes.load() >= kHeapWorthAskingAbout;
}

void NoteOwnRegion(uint64_t bytes) {
  if (life->region_bytes.load(std::memory_order_relaxed) <
      kHeapWorthAskingAbout) {
    life->region_bytes += bytes;
  }
}

void ExpectUntoldEnding() {
  ending_until_told = Ending::kUntold;
  RetractEnding();
}

void TellEnding(Ending ending) {
  if (Ledger* ledger = OwnLedger()) {
    ledger->SetEnding(ending, ClockNanos(CLOCK_MONOTONIC_COARSE));
  }
}

void RetractEnding() {
  if (Ledger* ledger = OwnLedger()) ledger->SetEnding(ending_until_told, 0);
}

void CloseLedger(Ending ending) {
  // Also keeps a thread that outlives the exit handlers from making one.
  life->retry_nanos.store(0);
  if (!life->opened.exchange(true) && !life->has_forked.load()) return;
  // Also for when the process is confined or has changed its user, and cannot
  // remove it.
  TellEnding(ending);
  const PathOption& directory = ProfilerOptions().ledger_directory;
  if (directory.empty() || ending == Ending::kExitWithoutProfile ||
      HostHasFilter()) {
    return;
  }
  RunOnPrivateStack([&] {
    if (!MayTouchFilesUnasked()) return;
    Ledger* ledger = OwnLedger();
    if (ledger != nullptr && ending == Ending::kDiscarded) {
      // Then it has added nothing to the dead, unless through a child.
      if (RemoveFile(ledger->storage().path()) == 0 && !life->has_forked &&
          !MayBeUnderLaunchersFilter()) {
        return;
      }
    }
    if (!MayBeUnderLaunchersFilter()) {
      RemoveSurplusLedgers(directory.text);
    } else if (ledger != nullptr) {
      CleanUpByRoster(directory.text, ledger->storage().owner(), 0);
    }
  });
}

}  // namespace heapsift
