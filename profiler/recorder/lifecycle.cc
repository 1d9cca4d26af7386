#include "profiler/recorder/lifecycle.h"

#include "base/syscall_gate.h"
#include "profiler/dumps/text_session.h"
#include "profiler/guards/guards.h"
#include "profiler/process/birth.h"
#include "profiler/process/confinement.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/recorder/gate_link.h"
#include "profiler/recorder/kernel_looks.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/profiles.h"
#include "profiler/recorder/recorder.h"
#include "unwind/process/module_description.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

bool OwnsTextSession() {
  const TextSession session;
  return session && session.IsOwnedByThisProcess();
}

// A confined process leaves its profile in the ledger, unless the user has
// named a place for it that the process can still reach.
Ending WriteExitProfile() {
  const Ending usual =
      IsWorthAskingAbout() ? Ending::kExit : Ending::kDiscarded;
  if (!WantsExitProfile(TextSession::IsRunning()) ||
      !(HasTakenSample() || OwnsTextSession())) {
    return usual;
  }
  const bool named =
      ProfilerOptions().output_is_named || TextSession::IsRunning();
  const bool allowed = HostHasFilter() ? named && FiltersAllowProfiling()
                                       : MayTouchFilesUnasked();
  if (!allowed || (HasChangedRoot() && !named)) {
    return Ending::kExitWithoutProfile;
  }
  const bool is_written = Dump(DumpReason::kExit) == 0;
  // `heapsift run` may be able to write where its command no longer can, and
  // leaves profiles in place of ledgers.
  if (ProfilerOptions().run_id != 0) {
    return is_written ? Ending::kDiscarded : Ending::kExitWithoutProfile;
  }
  return !is_written && HasChangedRoot() ? Ending::kExitWithoutProfile : usual;
}

}  // namespace

void StartRecorder(const Options& options, AllocatorKind allocator) {
  SetProfilerOptions(options);
  AskKernelToWipeOnFork();
  OwnBirth();
  InitializeOwnTables();
  own_tables.fields().SetHost(allocator, options.mappings);
  own_tables.fields().SetMethod(static_cast<uint64_t>(CurrentMethod()));
  SetSampleInterval(StartingInterval(options));
  RestartDumpSchedule();
}

void RecordAttachment(const v2::Descent& descent) {
  own_tables.fields().SetAttached(descent);
  EnsureLedger();
  TakeLookNow();
  const v2::Kernel& kernel = own_tables.records().header().kernel;
  own_tables.fields().AddToAttachment(&v2::Attachment::anonymous,
                                      kernel.anonymous);
  own_tables.fields().AddToAttachment(&v2::Attachment::peak_resident,
                                      kernel.peak_resident);
}

void BeforeFork() { PrepareLedgerForFork(); }

void AfterForkInChild() {
  ForgetCallsInFlight();
  NoteBirthAfterFork();
  LeaveParentsLedger();
  thread_sampler.Restart();
  EnsureLedgerIfForkedDaemon();
  JoinGate(GateMessage::kForked);
}

// With a ledger from the start, one that is killed can be shown to hold
// nothing.
void JoinGate(GateMessage::Kind kind) {
  if (!IsUnderGate()) return;
  has_joined_gate.store(true);
  if (ProcessIsProfiled()) EnsureLedger();
  TellGate(kind, TextBuffer<64>(ProgramName()).c_str());
}

void AfterNewSession() {
  if (ProcessIsProfiled() && !StateIsParents()) EnsureLedgerForNewSession();
}

void FinishRecording() {
  if (!IsUnwipedChild()) {
    const bool is_heard = WaitForGate(Ending::kExit);
    if (IsWorthAskingAbout()) TakeLookNow();
    // A gate that has not heard has only the ledger to go by.
    const Ending ending = WriteExitProfile();
    CloseLedger(ending == Ending::kDiscarded && !is_heard ? Ending::kExit
                                                          : ending);
  }
  CheckGuardsAtExit();
}

bool NoteEnding(Ending ending) {
  if (OwnLedger() == nullptr || !StateIsOwn()) return false;
  if (ending == Ending::kImmediateExit) WaitForGate(ending);
  // The other endings may fail, and be tried many times.
  if (ending == Ending::kImmediateExit && IsWorthAskingAbout()) TakeLookNow();
  TellEnding(HasTakenSample() || IsWorthAskingAbout() || IsUnderGate()
                 ? ending
                 : Ending::kDiscarded);
  return true;
}

ScopedEnding::~ScopedEnding() {
  // In a child of daemon(), the ledger is a new one, or none.
  if (told_) RetractEnding();
}

}  // namespace heapsift
