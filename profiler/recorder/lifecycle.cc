#include "profiler/recorder/lifecycle.h"

#include "profiler/dumps/text_session.h"
#include "profiler/guards/guards.h"
#include "profiler/process/birth.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/profiles.h"
#include "profiler/recorder/recorder.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

bool OwnsTextSession() {
  const TextSession session;
  return session && session.IsOwnedByThisProcess();
}

}  // namespace

void StartRecorder(const Options& options) {
  SetProfilerOptions(options);
  AskKernelToWipeOnFork();
  OwnBirth();
  InitializeOwnTables();
  own_tables.SetMethod(static_cast<uint64_t>(CurrentMethod()));
  SetSampleInterval(StartingInterval(options));
  RestartDumpSchedule();
}

void BeforeFork() { PrepareLedgerForFork(); }

void AfterForkInChild() {
  NoteBirthAfterFork();
  LeaveParentsLedger();
  thread_sampler.Restart();
}

void FinishRecording() {
  if (!IsUnwipedChild()) {
    if (HasTakenSample() || OwnsTextSession()) Dump(DumpReason::kExit);
    RemoveLedger();
  }
  CheckGuardsAtExit();
}

}  // namespace heapsift
