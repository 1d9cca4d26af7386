#include "profiler/process_ledger.h"

#include <cerrno>

#include "base/log.h"
#include "base/private_stack.h"
#include "profiler/ledger_cleanup.h"
#include "profiler/ledger_format.h"
#include "profiler/process_local.h"
#include "profiler/process_tables.h"
#include "profiler/profiler.h"
#include "unwind/modules.h"

namespace heapsift {
namespace {

// Inherited, so that a service's children do not each repeat the message.
constinit std::atomic<bool> reported_failure = false;

void CreateFile(const Options& options) {
  const char* directory = options.ledger_directory.text;
  // First, since it may free the space that we need.
  RemoveSurplusLedgers(directory);
  // Records count twice against the cap, and padding adds a little.
  const uint64_t capacity = options.max_memory / 2 + (1 << 20);
  int error = process_local.ledger.Create(directory, capacity);
  if (error == ENOENT && directory != kDefaultLedgerDirectory &&
      MakeDirectories(directory) == 0) {
    error = process_local.ledger.Create(directory, capacity);
  }
  if (error == 0 && options.verbose) {
    Log("ledger ", Plain{directory}, "/", process_local.ledger.name());
  } else if (error != 0 && !reported_failure.exchange(true)) {
    Log("cannot create a ledger in ", Plain{directory}, ": ", ErrorText{error},
        "; `heapsift dump` will not see this process (set HEAPSIFT_LEDGER_DIR "
        "to "
        "another directory, or to off)");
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
    if (ProfilerOptions().ledger_directory.empty()) return;
    CreateFile(ProfilerOptions());
    process_tables.Lock()->log().UpdateMirror();
  });
}

}  // namespace

void OpenLedger() {
  if (!process_local.ledger_opened.load(std::memory_order_relaxed) &&
      !ProcessTables::LockedByThisThread() &&
      !process_local.ledger_opened.exchange(true)) {
    Open();
  }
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
  if (!process_local.ledger_opened.exchange(true)) return;
  const PathOption& directory = ProfilerOptions().ledger_directory;
  if (directory.empty()) return;
  RunOnPrivateStack([&] {
    process_local.ledger.Remove(directory.text);
    RemoveSurplusLedgers(directory.text);
  });
}

}  // namespace heapsift
